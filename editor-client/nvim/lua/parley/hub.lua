--- Rooms on a hub. The server shows previews, the inbox and requests to join.
local picker = require("parley.picker")
local server = require("parley.server")
local terminal = require("parley.terminal")

local M = {}

--- Make a subcommand that calls a hub command. Its free text goes in `text_argument`.
local function forward(command, text_argument, on_result)
  ---@param call parley.Call
  return function(call)
    call.options.uri = call.uri
    if text_argument then
      call.options[text_argument] = call.text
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

local join = forward("join", "key", function(joined)
  if joined.start then
    terminal.open(joined.start)
  end
end)

--- Ask which of the rooms that the user was let into, unless `room=` names one.
---@param call parley.Call
---@param proceed fun()
local function choose_room(call, proceed)
  if call.options.room then
    return proceed()
  end
  server.execute(call.client, "hub.rooms", { offline = true }, function(result)
    local joined = vim.tbl_filter(function(room)
      return room.state == "member" and room.kind == "channel" and not room.owner
    end, result.rooms)
    if #joined == 0 then
      return server.tell("You have joined no room. Give a key: :Parley join KEY")
    end
    picker.select("Join again", joined, function(room)
      return room.name
    end, function(room)
      call.options.room = room.name
      proceed()
    end)
  end)
end

--- Ask which agent to start, unless `into=` names one.
---@param call parley.Call
---@param proceed fun()
local function choose_agent(call, proceed)
  if call.options.into then
    return proceed()
  end
  server.execute(call.client, "agents", { uri = call.uri }, function(result)
    if #result.resumers == 0 then
      return server.complain("No agent that can start caught up is installed.")
    end
    picker.select("Start which agent, caught up?", result.resumers, tostring, function(agent)
      call.options.into = agent
      proceed()
    end)
  end)
end

--- Ask to join with a key. Without one, start an agent in a room that was joined before.
---@param call parley.Call
function M.join(call)
  if call.text then
    return join(call)
  end
  choose_room(call, function()
    choose_agent(call, function()
      join(call)
    end)
  end)
end

local function describe_request(request)
  local name, id = vim.fn.strtrans(request.name), request.id:sub(1, 16)
  return ("%s (%s) asks to read all of %s"):format(name, id, request.room)
end

--- List who asks to join, and approve or reject one of them.
---@param call parley.Call
function M.requests(call)
  server.execute(call.client, "hub.requests", call.options, function(result)
    if #result.requests == 0 then
      return server.tell("Nobody is waiting.")
    end
    picker.select("Requests to join", result.requests, describe_request, function(request)
      picker.select(describe_request(request), { "Approve", "Reject" }, tostring, function(answer)
        local decision = {
          id = request.id,
          room = request.room,
          owner = request.owner,
          approve = answer == "Approve",
        }
        server.execute(call.client, "hub.decide", decision, function(said)
          server.tell(said.text)
        end)
      end)
    end)
  end)
end

M.inbox = forward("inbox")
M.send = forward("send", "text")

return M
