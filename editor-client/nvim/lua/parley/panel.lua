--- `:Parley panel`. Each change is saved at once, and the menu comes back until it is closed.
local picker = require("parley.picker")
local server = require("parley.server")

local M = {}

local function describe(lineup)
  local panel = #lineup.panel > 0 and table.concat(lineup.panel, ", ") or "nobody"
  return panel .. (lineup.detected and " (detected)" or "")
end

local function state(agent)
  local state = agent.state == "ready" and (agent.billing or "ready") or agent.state:gsub("_", " ")
  return agent.quota and state .. ", " .. agent.quota or state
end

local function show_remedy(agent)
  server.tell(agent.remedy or state(agent), vim.log.levels.WARN)
end

--- Change the model or the effort of `agent[:model][@effort]`, or remove it from the panel.
---@param call parley.Call
---@param target string
---@param replace fun(target: string?) Gets nil for a removal.
local function edit_panelist(call, lineup, target, replace)
  local rest, effort = target:match("^(.*)@(%a+)$")
  local name, model = (rest or target):match("^([^:]*):?(.*)$")
  local function set(new_model, new_effort)
    local function part(prefix, value)
      local is_default = value == nil or value == "" or value == "default"
      return is_default and "" or prefix .. value
    end
    replace(name .. part(":", new_model) .. part("@", new_effort))
  end
  local function set_model(chosen)
    if chosen then
      set(vim.trim(chosen), effort)
    end
  end
  local function offer_models(listed)
    local models = vim.iter({ "default", listed, "Other…" }):flatten()
    picker.select("Model", models:totable(), tostring, function(chosen)
      if chosen == "Other…" then
        vim.ui.input({ prompt = "Model: ", default = model }, set_model)
      else
        set_model(chosen)
      end
    end)
  end
  local function pick_model()
    server.execute(call.client, "models", { uri = call.uri, agent = name }, offer_models)
  end
  local function pick_effort()
    picker.select("Effort", { "default", unpack(lineup.efforts) }, tostring, function(chosen)
      set(model, chosen)
    end)
  end
  picker.menu(target, {
    { "Remove from the panel", replace },
    { "Model: " .. (model ~= "" and model or "default"), pick_model },
    { "Effort: " .. (effort or "default"), pick_effort },
  })
end

---@param call parley.Call
---@param panel string|string[]|nil Nil goes back to the settings, or to detection.
---@param judge? string
---@param proceed fun(lineup: table)
local function save(call, panel, judge, proceed)
  local arguments = { uri = call.uri, panel = panel or vim.NIL, judge = judge }
  server.execute(call.client, "panel.set", arguments, proceed)
end

--- Return the panel, or nil if it was detected, so that changing the judge keeps detection on.
local function chosen_panel(lineup)
  return not lineup.detected and lineup.panel or nil
end

---@param call parley.Call
local function main_menu(call, lineup)
  local entries = {}
  local function add(label, action)
    table.insert(entries, { label, action })
  end
  local function reopen(changed)
    main_menu(call, changed)
  end
  local function change(panel, judge)
    save(call, panel, judge, reopen)
  end

  local on_panel = {}
  local quotas = {}
  for _, agent in ipairs(lineup.agents) do
    quotas[agent.name] = agent.quota and (" (%s)"):format(agent.quota)
  end
  for position, target in ipairs(lineup.panel) do
    local name = target:match("^[^:@]*")
    on_panel[name] = true
    add("[x] " .. target .. (quotas[name] or ""), function()
      edit_panelist(call, lineup, target, function(replacement)
        local panel = vim.list_slice(lineup.panel)
        table.remove(panel, position)
        if replacement then
          table.insert(panel, position, replacement)
        end
        change(panel, lineup.judge)
      end)
    end)
  end
  local absent = {}
  for _, agent in ipairs(lineup.agents) do
    if agent.state == "not_installed" then
      table.insert(absent, agent)
    elseif not on_panel[agent.name] then
      add(("[ ] %s (%s)"):format(agent.name, state(agent)), function()
        if agent.state ~= "ready" then
          return show_remedy(agent)
        end
        change(vim.list_extend(vim.list_slice(lineup.panel), { agent.name }), lineup.judge)
      end)
    end
  end
  if #absent > 0 then
    add(("Not installed (%d)…"):format(#absent), function()
      picker.select("How to install", absent, function(agent)
        return agent.title
      end, show_remedy)
    end)
  end
  local first = "the first panelist"
  add("Judge: " .. (lineup.judge or first), function()
    picker.select("Judge", { first, unpack(lineup.panel) }, tostring, function(judge)
      change(chosen_panel(lineup), judge ~= first and judge or nil)
    end)
  end)
  for name, targets in vim.spairs(lineup.panels) do
    add(("Saved panel %s: %s"):format(name, table.concat(targets, ", ")), function()
      change(name, lineup.judge)
    end)
  end
  add("Save this panel as…", function()
    vim.ui.input({ prompt = "Name: " }, function(name)
      if name then
        local arguments = { uri = call.uri, name = name, panel = lineup.panel }
        server.execute(call.client, "panel.save", arguments, reopen)
      end
    end)
  end)
  add("Reset to the default", change)
  picker.menu("Panel: " .. describe(lineup), entries)
end

---@param call parley.Call
function M.choose(call)
  server.execute(call.client, "agents", { uri = call.uri }, function(lineup)
    local judge = call.options.judge
    if not (call.text or judge) then
      server.execute(call.client, "prepare", { uri = call.uri })
      return main_menu(call, lineup)
    end
    save(call, call.text or chosen_panel(lineup), judge or lineup.judge, function(changed)
      local judged = changed.judge and ", judged by " .. changed.judge or ""
      server.tell(("The panel is %s%s."):format(describe(changed), judged))
    end)
  end)
end

return M
