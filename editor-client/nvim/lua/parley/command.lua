--- `:[range]Parley SUBCOMMAND [option=value ...] [text]`: reading it and completing it.
local server = require("parley.server")
local subcommands = require("parley.subcommands")
local view = require("parley.view")

local M = {}

local COMPLETION_TIMEOUT_MS = 2000
local MOST_USED = { "review", "findings", "fuse", "ask", "compare", "debate", "panel", "runs" }

local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

--- The subcommands in the menu's order: the most used, and then the rest by name.
local function menu_names()
  local rest = vim.tbl_filter(function(name)
    return not vim.list_contains(MOST_USED, name)
  end, names())
  return vim.list_extend(vim.deepcopy(MOST_USED), rest)
end

---@return vim.lsp.Client? client
---@return string? problem
local function connect()
  local shown = view.has_focus() and view.shown()
  if shown and not shown.client:is_stopped() then
    return shown.client
  end
  return server.connect()
end

--- Split the leading `option=value` words from the text after them.
---@param words string
---@return table<string, string> options
---@return string text
local function parse(words)
  local options = {}
  while true do
    local name, value, rest = words:match("^(%a+)=(%S*)%s*(.*)")
    if not name then
      return options, vim.trim((words:gsub("^%-%-%s", "")))
    end
    options[name] = value
    words = rest
  end
end

--- Return what is wrong with this use of a subcommand, so that a typo is never sent as a prompt.
---@param name string
---@param options table<string, string>
---@param text string
---@return string?
local function check_usage(name, options, text)
  local subcommand = subcommands[name]
  if not subcommand then
    return ("There is no subcommand %q. Use %s."):format(name, table.concat(names(), ", "))
  elseif text ~= "" and not subcommand.text then
    return ("%s takes no text."):format(name)
  end
  for option in pairs(options) do
    if not vim.list_contains(subcommand.options or {}, option) then
      return ("%s has no option %s=. If that is text, put -- before it."):format(name, option)
    end
  end
end

---@param name string
---@param words string
---@param range? lsp.Range
local function dispatch(name, words, range)
  local options, text = parse(words)
  local mistake = check_usage(name, options, text)
  if mistake then
    return server.complain(mistake)
  end
  local client, problem = connect()
  if not client then
    return server.complain(assert(problem))
  end
  subcommands[name].run({
    client = client,
    uri = server.uri(),
    range = range,
    options = options,
    text = text ~= "" and text or nil,
  })
end

---@param typed vim.api.keyset.create_user_command.command_args
function M.run(typed)
  local range
  if typed.range > 0 then
    range = {
      start = { line = typed.line1 - 1, character = 0 },
      ["end"] = { line = typed.line2, character = 0 },
    }
  end
  local name, words = typed.args:match("^(%S+)%s*(.*)")
  if name then
    return dispatch(name, words, range)
  end
  vim.ui.select(menu_names(), {
    prompt = "Parley",
    format_item = function(each)
      return ("%-9s %s"):format(each, subcommands[each].about)
    end,
  }, function(chosen)
    if chosen then
      dispatch(chosen, "", range)
    end
  end)
end

--- Call a server command for a completion. Return nil if it does not answer in time.
local function fetch(command, arguments)
  local client = connect()
  return client and server.await(client, command, arguments, COMPLETION_TIMEOUT_MS)
end

local function lineup()
  return fetch("agents", { uri = server.uri() }) or { agents = {}, resumers = {}, panels = {} }
end

local function agents()
  return vim
    .iter(lineup().agents)
    :map(function(agent)
      return agent.state == "ready" and agent.name or nil
    end)
    :totable()
end

--- The values that an option can take, by its name.
---@type table<string, string[]|fun(): string[]>
local VALUES = {
  action = { "install", "status", "remove" },
  agent = agents,
  judge = agents,
  into = function()
    return lineup().resumers
  end,
  target = agents,
  persona = function()
    local found = fetch("crew.personas", {})
    return vim.tbl_map(function(persona)
      return persona.name
    end, found and found.personas or {})
  end,
  access = { "read", "edit", "full" },
  contextFrom = agents,
  panel = function()
    return vim.list_extend(vim.fn.sort(vim.tbl_keys(lineup().panels)), agents())
  end,
  scope = { "uncommitted", "staged", "branch", "commit" },
  base = function()
    return fetch("bases", { uri = server.uri() }) or {}
  end,
  severity = { "error", "warning", "info" },
  all = { "true" },
  fromPlan = { "true" },
  fresh = { "true" },
  verify = { "true" },
  prove = { "true" },
}

---@param lead string The word being completed.
---@param line string The command line, up to the cursor.
---@return string[]
function M.complete(lead, line)
  local name, words = line:sub(1, #line - #lead):match("Par%a*%s+(%S+)%s+(.*)")
  local subcommand = subcommands[name]
  local candidates = {}
  if not name then
    candidates = names()
  elseif subcommand and select(2, parse(words)) == "" then
    local option = lead:match("^(%a+)=")
    local values = VALUES[option or subcommand.text]
    for _, value in ipairs(type(values) == "function" and values() or values or {}) do
      table.insert(candidates, (lead:match("^.*[=,]") or "") .. value)
    end
    for _, each in ipairs(not option and subcommand.options or {}) do
      table.insert(candidates, each .. "=")
    end
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
