--- `:Parley resume`: continuing one of the agents' past conversations.
local picker = require("parley.picker")
local server = require("parley.server")
local terminal = require("parley.terminal")

local M = {}

local function describe(session, with_folder)
  local updated = os.date("%b %d %H:%M", math.floor(session.updated_ms / 1000))
  local size = math.ceil(session.bytes / 1000)
  local facts = ("%s  %-8s %5d kB"):format(updated, session.harness, size)
  local parts = { facts, session.branch or "-", session.title }
  if with_folder then
    table.insert(parts, ("(%s)"):format(vim.fn.strtrans(vim.fn.fnamemodify(session.cwd, ":~"))))
  end
  if session.match and session.match ~= session.title then
    table.insert(parts, "| " .. session.match)
  end
  return table.concat(parts, "  ")
end

local function launch(resumption)
  if resumption.missing then
    return server.complain(resumption.missing)
  end
  terminal.open(resumption)
  for _, note in ipairs(resumption.notes) do
    server.tell(note)
  end
end

--- Show the end of `markdown` above the current window, which keeps the focus.
---@return integer window
local function show_preview(markdown)
  local buffer = vim.api.nvim_create_buf(false, true)
  local lines = vim.split(vim.trim(markdown), "\n")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modeline = false
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].syntax = "markdown"
  local window = vim.api.nvim_open_win(buffer, false, { split = "above", style = "minimal" })
  vim.api.nvim_win_set_cursor(window, { #lines, 0 })
  return window
end

--- Ask in which agent to continue the session, while its preview is shown.
local function confirm(call, chosen, markdown, agents, back)
  local function entry(label, into)
    local arguments = vim.tbl_extend("force", chosen, { into = into })
    return {
      label,
      function()
        server.execute(call.client, "sessions.resume", arguments, launch)
      end,
    }
  end

  local into = call.options.into
  local entries = { entry(into and "Continue in " .. into or "Resume in " .. chosen.agent, into) }
  for _, agent in ipairs(into and {} or agents) do
    if agent ~= chosen.agent then
      table.insert(entries, entry("Continue in " .. agent, agent))
    end
  end
  table.insert(entries, { "Back", back })

  local window = show_preview(markdown)
  picker.menu("Go on", entries, function()
    pcall(vim.api.nvim_win_close, window, true) -- the user may have closed it
  end)
end

---@param call parley.Call
function M.resume(call)
  local options = call.options
  local wanted = { uri = call.uri, agent = options.agent, all = options.all, query = call.text }
  server.execute(call.client, "sessions.list", wanted, function(sessions)
    if #sessions == 0 then
      local hint = options.all and "" or " all=true covers every folder."
      return server.tell("No conversation was found." .. hint)
    end
    picker.select("Resume", sessions, function(session)
      return describe(session, options.all)
    end, function(session)
      local chosen = { uri = call.uri, agent = session.harness, id = session.id }
      server.execute(call.client, "sessions.preview", chosen, function(preview)
        server.execute(call.client, "agents", { uri = call.uri }, function(lineup)
          confirm(call, chosen, preview.markdown, lineup.resumers, function()
            M.resume(call)
          end)
        end)
      end)
    end)
  end)
end

return M
