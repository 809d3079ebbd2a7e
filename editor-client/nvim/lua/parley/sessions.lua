--- `:Parley resume`: going on with one of the agents' past conversations.
local picker = require("parley.picker")
local server = require("parley.server")
local terminal = require("parley.terminal")

local M = {}

local function describe(session)
  local updated = os.date("%b %d %H:%M", math.floor(session.updated_ms / 1000))
  return ("%s  %-8s %s"):format(updated, session.harness, session.title)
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

---@param call parley.Call
function M.resume(call)
  local options = call.options
  local wanted = { uri = call.uri, agent = options.agent, all = options.all, query = call.text }
  server.execute(call.client, "sessions.list", wanted, function(sessions)
    if #sessions == 0 then
      return server.tell("No conversation was found.")
    end
    picker.select("Resume", sessions, describe, function(session)
      local chosen =
        { uri = call.uri, agent = session.harness, id = session.id, into = options.into }
      server.execute(call.client, "sessions.resume", chosen, launch)
    end)
  end)
end

return M
