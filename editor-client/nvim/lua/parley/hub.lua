--- Rooms on a hub. The server shows previews, the inbox and requests to join.
local server = require("parley.server")
local terminal = require("parley.terminal")

local M = {}

--- A subcommand whose free text is the argument called `text`.
local function forward(command, text, on_result)
  ---@param call parley.Call
  return function(call)
    call.options.uri = call.uri
    if text then
      call.options[text] = call.text
    end
    server.execute(call.client, "hub." .. command, call.options, on_result)
  end
end

M.share = forward("share", "context", function(shared)
  vim.fn.setreg('"', shared.key)
  if vim.fn.has("clipboard") == 1 then
    vim.fn.setreg("+", shared.key)
  end
  server.tell(("The key to %s is yanked: %s"):format(shared.room, shared.key))
end)

M.join = forward("join", "key", function(joined)
  if joined.start then
    terminal.open(joined.start)
  end
end)

M.inbox = forward("inbox")
M.send = forward("send", "text")

return M
