--- A crew's sessions. The server shows transcripts, and puts questions and approvals to the user.
local picker = require("parley.picker")
local server = require("parley.server")

local M = {}

local function one_line(text)
  return vim.fn.strtrans(vim.fn.strcharpart((text:gsub("%s+", " ")), 0, 100))
end

---@param call parley.Call
function M.delegate(call)
  local task = { uri = call.uri, range = call.range, prompt = call.text }
  server.execute(call.client, "crew.delegate", vim.tbl_extend("force", call.options, task))
end

---@param call parley.Call
function M.console(call)
  server.execute(call.client, "crew.console", {})
end

local file_poll

--- Reload a transcript whenever the server rewrites its file.
---@param buffer integer
function M.follow(buffer)
  local file = vim.api.nvim_buf_get_name(buffer)
  local function reread()
    if vim.api.nvim_buf_is_loaded(buffer) and vim.fn.filereadable(file) == 1 then
      vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.fn.readfile(file))
    end
  end
  file_poll = file_poll or assert(vim.uv.new_fs_poll())
  file_poll:stop()
  file_poll:start(file, 500, vim.schedule_wrap(reread))
end

--- A menu of what waits for the user, and of the project's sessions.
---@param call parley.Call
function M.show(call)
  local function entry(label, command, arguments)
    return {
      label,
      function()
        server.execute(call.client, "crew." .. command, arguments)
      end,
    }
  end

  local function session_entry(session, level)
    local about = { session = session.id }
    local who = ("  "):rep(level) .. session.persona
    return {
      ("%-14s %-16s %s"):format(who, session.stopped and "Stopped" or session.state, session.title),
      function()
        picker.menu(session.title, {
          entry("Show the transcript", "show", about),
          entry("Send a message", "send", about),
          entry("Stop it", "stop", about),
          entry("Show a turn's changes", "diff", about),
          {
            "Undo a turn's changes",
            function()
              server.execute(call.client, "crew.undo", about, function()
                vim.cmd.checktime()
              end)
            end,
          },
        })
      end,
    }
  end

  server.execute(call.client, "crew.inbox", {}, function(inbox)
    server.execute(call.client, "crew.sessions", { uri = call.uri }, function(found)
      local entries = {}
      local levels = {}
      for _, ask in ipairs(inbox.asks) do
        local is_question = ask.kind == "question"
        local verb = is_question and "Answer" or "Decide for"
        local label = ("%s %s: %s"):format(verb, ask.persona, one_line(ask.text))
        table.insert(entries, entry(label, is_question and "answer" or "decide", { ask = ask.id }))
      end
      for _, session in ipairs(found.sessions) do
        levels[session.id] = (levels[session.parent] or -1) + 1
        table.insert(entries, session_entry(session, levels[session.id]))
      end
      if #entries == 0 then
        return server.tell("The crew has no sessions in this project.")
      end
      picker.menu("Crew", entries)
    end)
  end)
end

return M
