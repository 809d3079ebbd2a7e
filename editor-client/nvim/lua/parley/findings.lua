--- Acting on findings.
local picker = require("parley.picker")
local server = require("parley.server")
local terminal = require("parley.terminal")

local M = {}

local TITLE = "Parley"

local function namespace(client)
  return vim.lsp.diagnostic.get_namespace(client.id)
end

local function describe(finding)
  local place = (finding.path or "") .. (finding.start_line and ":" .. finding.start_line or "")
  return ("%s  %s"):format(place, (finding.message:gsub("%s+", " ")))
end

--- The ids of the findings in the range, or else on the cursor's line.
---@param call parley.Call
---@return string[]
function M.at_cursor(call)
  local cursor = vim.fn.line(".") - 1
  local first = call.range and call.range.start.line or cursor
  local last = call.range and call.range["end"].line - 1 or cursor
  return vim
    .iter(vim.diagnostic.get(0, { namespace = namespace(call.client) }))
    :map(function(diagnostic)
      local overlaps = diagnostic.lnum <= last and first <= diagnostic.end_lnum
      return overlaps and vim.tbl_get(diagnostic.user_data.lsp, "data", "id") or nil
    end)
    :totable()
end

--- Have the user pick one of the findings that `command` lists.
---@param call parley.Call
---@param command string
---@param among string[] The only ids to offer. All when empty.
---@param proceed fun(id: string)
function M.pick(call, command, among, proceed)
  server.execute(call.client, command, { uri = call.uri }, function(listed)
    listed = vim.tbl_filter(function(finding)
      return #among == 0 or vim.list_contains(among, finding.id)
    end, listed)
    if #listed == 0 then
      return server.tell("There are no such findings.")
    end
    picker.select("Finding", listed, describe, function(finding)
      proceed(finding.id)
    end)
  end)
end

--- Call `proceed` with the finding at the cursor. Unless there is exactly one, ask which.
---@param call parley.Call
---@param proceed fun(id: string)
function M.choose_at_cursor(call, proceed)
  local ids = M.at_cursor(call)
  if #ids == 1 then
    proceed(ids[1])
  else
    M.pick(call, "findings", ids, proceed)
  end
end

--- Return the URI of a file in the project. A server with no root needs it to find the project.
---@param client vim.lsp.Client
---@return string?
local function project_uri(client)
  local buffer = vim.lsp.buf_is_attached(0, client.id) and 0 or next(client.attached_buffers)
  return buffer and vim.uri_from_bufnr(buffer)
end

local function quickfix_is_ours()
  return vim.startswith(vim.fn.getqflist({ title = true }).title, TITLE .. ": ")
end

--- Put the findings in the quickfix list, in rank order. Another plugin's list is kept.
function M.fill(overview)
  local items = vim.tbl_map(function(finding)
    return {
      bufnr = finding.uri and vim.uri_to_bufnr(finding.uri),
      lnum = finding.start_line,
      type = finding.severity:sub(1, 1):upper(),
      text = ("%s (%s)"):format(finding.message:gsub("%s+", " "), finding.support),
    }
  end, overview.findings)
  local list = { title = TITLE .. ": " .. overview.summary, items = items }
  if #items > 0 or quickfix_is_ours() then
    vim.fn.setqflist({}, quickfix_is_ours() and "r" or " ", list)
  end
end

--- Fill the quickfix list, and leave its window as it is.
---@param client vim.lsp.Client
function M.refill(client)
  server.execute(client, "overview", { uri = project_uri(client) }, M.fill, function() end)
end

---@param call parley.Call
function M.list(call)
  local filters = {
    uri = project_uri(call.client),
    minVotes = call.options.votes,
    severity = call.options.severity,
  }
  server.execute(call.client, "overview", filters, function(overview)
    M.fill(overview)
    if #overview.findings > 0 then
      vim.cmd("botright copen")
    else
      server.tell(next(call.options) and overview.summary or "There are no open findings.")
    end
  end)
end

local function open_task(handover)
  if handover.argv then
    return terminal.open(handover)
  end
  local register = vim.fn.has("clipboard") == 1 and "+" or '"'
  vim.fn.setreg(register, handover.prompt)
  server.tell(("The task is in register %s."):format(register))
end

--- Hand a task to an agent in a terminal, or to the clipboard. Asks which, unless told.
---@param client vim.lsp.Client
---@param task { uri?: string, findings?: string[], run?: string, agent?: string }
function M.fix(client, task)
  local function hand_to(agent)
    local arguments = { uri = task.uri, findings = task.findings, run = task.run, agent = agent }
    server.execute(client, "fixWith", arguments, open_task)
  end
  if task.agent then
    return hand_to(task.agent)
  end
  server.execute(client, "agents", { uri = task.uri }, function(lineup)
    local entries = {}
    for _, agent in ipairs(lineup.agents) do
      if vim.list_contains(lineup.fixers, agent.name) then
        table.insert(entries, {
          agent.title,
          function()
            hand_to(agent.name)
          end,
        })
      end
    end
    table.insert(entries, { "Copy the task", hand_to })
    picker.menu("Fix with", entries)
  end)
end

return M
