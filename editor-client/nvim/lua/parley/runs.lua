--- The runs in progress, kept current from `parley/run` notifications.
local findings = require("parley.findings")
local progress = require("parley.progress")
local pulls = require("parley.pulls")
local server = require("parley.server")
local view = require("parley.view")

local M = {}

local LEVELS = { vim.log.levels.ERROR, vim.log.levels.WARN } -- by lsp.MessageType

---@class parley.Attempt
---@field target string
---@field role string
---@field status string
---@field seconds number
---@field error? string
---@field usage? { input_tokens: integer, output_tokens: integer }

---@class parley.Run
---@field run string
---@field client vim.lsp.Client
---@field kind string
---@field title string
---@field notes string[]
---@field progress string
---@field summary string
---@field findings? table[] A review's, so far.
---@field replies { attempt: parley.Attempt, pieces: string[], tool?: string, steered?: string }[]

---@type parley.Run[] Oldest first.
M.live = {}

local shown_summary ---@type string?

---@param id string
---@return parley.Run?
function M.find(id)
  return vim.iter(M.live):find(function(run)
    return run.run == id
  end)
end

---@param ended parley.Run
local function remove(ended)
  M.live = vim.tbl_filter(function(run)
    return run ~= ended
  end, M.live)
end

--- What each type of event does to a run. `index` counts from 0.
---@type table<string, fun(run: parley.Run, event: table)>
local APPLY = {
  attempt = function(run, event)
    run.replies[event.index + 1] = run.replies[event.index + 1] or { pieces = {} }
    run.replies[event.index + 1].attempt = event.attempt
  end,
  text = function(run, event)
    local reply = run.replies[event.index + 1]
    table.insert(reply.pieces, event.text)
    reply.tool = nil
  end,
  text_replaced = function(run, event)
    run.replies[event.index + 1].pieces = { event.text }
  end,
  tool = function(run, event)
    run.replies[event.index + 1].tool = event.summary
  end,
  wait = function(run, event)
    local reply = run.replies[event.index + 1]
    reply.tool = event.reason and ("Waiting to try again (%s)"):format(event.reason)
  end,
  turn = function(run, event)
    local last = run.replies[#run.replies]
    if last and event.turn.side == "human" then
      last.steered = (last.steered or "") .. "You: " .. event.turn.text .. "\n"
    end
  end,
  findings = function(run)
    view.fetch_findings(run)
  end,
  note = function(run, event)
    table.insert(run.notes, event.text)
  end,
}

--- Whether a review has a finding with no line, which cannot be a diagnostic.
local function has_unplaced(result)
  return vim.iter(result.findings or {}):any(function(finding)
    return not finding.start_line
  end)
end

---@param client vim.lsp.Client
---@param notification table
function M.on_notification(client, notification)
  local event = notification.event
  local result = notification.result
  local run = M.find(notification.run)
  local is_new = result and result.status == "running" and not run
  if is_new then
    run = vim.tbl_extend("force", result, { client = client, replies = {} })
    table.insert(M.live, run)
  elseif not run then
    return
  end
  run.progress = notification.progress
  run.summary = notification.summary

  if is_new and run.kind ~= "review" then
    view.stream(run)
  elseif result and result.status ~= "running" then
    remove(run)
    if result.pull_request then
      pulls.list(client, run.run)
    elseif run.kind == "review" or run.kind == "prove" then
      findings.refill(client)
    end
    if has_unplaced(result) then
      view.report(client, run.run)
    else
      view.finish(run)
    end
    shown_summary = (view.shown() or {}).run == run.run and run.summary or nil
  elseif APPLY[event.type] then
    APPLY[event.type](run, event)
    view.refresh(run)
  end
  if event.type ~= "text" and event.type ~= "tool" then
    progress.show(M.live)
  end
end

--- Show a message, unless the open report says the same. A long one would block Neovim.
---@param params lsp.ShowMessageParams
function M.on_message(params)
  if not (shown_summary and params.message:find(shown_summary, 1, true)) then
    server.tell(params.message, LEVELS[params.type])
  end
  shown_summary = nil
end

--- Drop the runs of a server that has stopped.
---@param client_id integer
function M.on_server_exit(client_id)
  for _, run in ipairs(M.live) do
    if run.client.id == client_id then
      remove(run)
      run.summary = "The server stopped. :Parley runs has what had arrived."
      view.refresh(run)
      progress.show(M.live)
    end
  end
end

--- Show a run, whether it is in progress here, in progress elsewhere or over.
---@param client vim.lsp.Client
---@param summary { run: string, status: string }
function M.show(client, summary)
  local run = M.find(summary.run)
  if run then
    view.stream(run)
  else
    view.report(client, summary.run)
  end
  view.focus()
  if not run and summary.status == "running" then
    server.execute(client, "result", { run = summary.run, wait = true }, function()
      view.finish({ client = client, run = summary.run })
    end)
  end
end

return M
