--- The result buffer: a run's replies as they stream in, and then its report.
local api = vim.api
local server = require("parley.server")

local M = {}

local REDRAW_MS = 50
local WIDE_COLUMNS = 130
local KEYS = {
  q = { "<Cmd>bwipeout<CR>", "Close" },
  a = { "<Cmd>Parley followup<CR>", "Ask a follow-up question" },
  ["<CR>"] = { "<Cmd>Parley fix<CR>", "Hand the answer to an agent" },
  ["<C-c>"] = { "<Cmd>Parley cancel<CR>", "Cancel the run" },
}
local WINDOW_OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  conceallevel = 2,
  concealcursor = "n",
  number = false,
  relativenumber = false,
  spell = false,
  signcolumn = "no",
  winbar = " %<%{b:parley_status}%=%#Comment# %{b:parley_keys} ",
}
local STATUS_HIGHLIGHTS = { running = "DiagnosticInfo", complete = "DiagnosticOk", failed = "DiagnosticError" }
local SEVERITY_HIGHLIGHTS =
  { error = "DiagnosticError", warning = "DiagnosticWarn", info = "DiagnosticInfo" }
local MOVE_LABELS = { propose_plan = "Plan:\n", critique = "Critique:\n", agree = "Agree:\n" }

local namespace = api.nvim_create_namespace("parley")
local buffer = -1
local shown ---@type { run: string, client: vim.lsp.Client }?
local streaming ---@type parley.Run?
local redraw_due = false

local function window()
  return vim.fn.bufwinid(buffer)
end

--- Make the buffer and its window. The cursor stays where it is.
local function open()
  if not api.nvim_buf_is_loaded(buffer) then
    buffer = api.nvim_create_buf(false, true)
    api.nvim_buf_set_name(buffer, "parley://run")
    vim.bo[buffer].bufhidden = "wipe"
    vim.bo[buffer].modeline = false
    vim.bo[buffer].undolevels = -1
    vim.b[buffer].parley_status, vim.b[buffer].parley_keys = "", ""
    for key, action in pairs(KEYS) do
      vim.keymap.set("n", key, action[1], { buffer = buffer, nowait = true, desc = action[2] })
    end
  end
  if window() == -1 then
    local split = vim.o.columns >= WIDE_COLUMNS and "right" or "below"
    local opened = api.nvim_open_win(buffer, false, { split = split, win = -1 })
    for name, value in pairs(WINDOW_OPTIONS) do
      vim.wo[opened][0][name] = value
    end
  end
end

---@param page { lines: string[], filetype: string, status: string, keys: string }
local function draw(page)
  local options = vim.bo[buffer]
  local old = api.nvim_buf_get_lines(buffer, 0, -1, false)
  local same = 0 -- the number of leading lines that have not changed
  while old[same + 1] and old[same + 1] == page.lines[same + 1] do
    same = same + 1
  end
  local following = vim.tbl_filter(function(win)
    return vim.fn.line(".", win) == #old
  end, vim.fn.win_findbuf(buffer))
  api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  options.modifiable = true
  api.nvim_buf_set_lines(buffer, same, -1, false, vim.list_slice(page.lines, same + 1))
  options.modifiable = false
  for _, win in ipairs(following) do
    api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(buffer), 0 })
  end
  if options.filetype ~= page.filetype then
    vim.treesitter.stop(buffer)
    options.filetype = page.filetype
  end
  vim.b[buffer].parley_status = page.status
  vim.b[buffer].parley_keys = page.keys
end

local function scroll_to_top()
  for _, win in ipairs(vim.fn.win_findbuf(buffer)) do
    api.nvim_win_set_cursor(win, { 1, 0 })
  end
end

---@param attempt parley.Attempt
local function describe_attempt(attempt)
  local parts = { attempt.status }
  if attempt.status ~= "running" then
    table.insert(parts, ("%.1f s"):format(attempt.seconds))
  end
  if attempt.usage then
    local usage = attempt.usage
    table.insert(parts, ("%d tokens in, %d out"):format(usage.input_tokens, usage.output_tokens))
  end
  return table.concat(parts, ", ")
end

---@param run parley.Run
local function draw_replies(run)
  local lines = {}
  local marks = {}
  local function add(text, highlight, aside)
    local first = #lines
    vim.list_extend(lines, vim.split((text:gsub("\r\n", "\n")), "\n", { trimempty = true }))
    if highlight and #lines > first then
      marks[first] = { end_row = #lines, hl_group = highlight, virt_text = aside, strict = false }
    end
  end

  add(run.title, "Title")
  add(table.concat(run.notes, "\n"), "DiagnosticWarn")
  for _, finding in ipairs(run.findings or {}) do
    local place = finding.path and finding.path .. ":" .. (finding.start_line or "?") or "unplaced"
    local votes = ("%d %s"):format(finding.votes, finding.votes == 1 and "vote" or "votes")
    local sources = table.concat(finding.sources, ", ")
    local heading = ("%s  %s, %s: %s"):format(place, finding.severity, votes, sources)
    table.insert(lines, "")
    add(heading, SEVERITY_HIGHLIGHTS[finding.severity])
    add(finding.message)
  end
  for _, reply in ipairs(run.replies) do
    local attempt = reply.attempt
    local role = attempt.role == "panelist" and "" or (" (%s)"):format(attempt.role)
    table.insert(lines, "")
    local aside = { { describe_attempt(attempt), STATUS_HIGHLIGHTS[attempt.status] or "Comment" } }
    add("▍" .. attempt.target .. role, "Title", aside)
    local is_json = vim.list_contains({ "review", "prove", "fix" }, run.kind)
      and attempt.role ~= "fixer"
    local text = is_json and "" or table.concat(reply.pieces)
    for tag, label in pairs(run.kind == "debate" and MOVE_LABELS or {}) do
      text = text:gsub("<" .. tag .. ">\n?", label):gsub("</" .. tag .. ">\n?", "\n")
    end
    add(text)
    add(attempt.status == "running" and reply.tool or "", "Comment")
    add(attempt.error or "", "DiagnosticError")
    add(reply.steered or "", "Question")
  end
  -- Not "markdown": this is what the models wrote, and Markdown plugins fetch remote images.
  draw({ lines = lines, filetype = "parley", status = run.summary, keys = "[^C] cancel  [q] close" })
  for row, mark in pairs(marks) do
    api.nvim_buf_set_extmark(buffer, namespace, row, 0, mark)
  end
end

---@param markdown string
local function draw_report(markdown)
  local lines = vim.split(markdown, "\n", { trimempty = true })
  draw({
    lines = lines,
    filetype = "markdown",
    status = "Parley",
    keys = "[a] follow up  [Enter] fix with  [q] close",
  })
  vim.treesitter.start(buffer, "markdown")
  -- The server escapes what must stay text, and Neovim would show the backslashes.
  local escapes = vim.treesitter.query.parse("markdown_inline", "(backslash_escape) @escape")
  local parser = assert(vim.treesitter.get_parser(buffer, "markdown"))
  parser:parse(true)
  local inline = parser:children().markdown_inline
  for _, tree in pairs(inline and inline:trees() or {}) do
    for _, node in escapes:iter_captures(tree:root(), buffer) do
      local row, column = node:start()
      api.nvim_buf_set_extmark(
        buffer,
        namespace,
        row,
        column,
        { end_col = column + 1, conceal = "" }
      )
    end
  end
end

local function is_showing(id)
  return api.nvim_buf_is_loaded(buffer) and shown ~= nil and shown.run == id
end

--- The run on view in this tab page, if any.
---@return { run: string, client: vim.lsp.Client }?
function M.shown()
  return window() ~= -1 and shown or nil
end

function M.has_focus()
  return api.nvim_get_current_buf() == buffer
end

function M.focus()
  api.nvim_set_current_win(window())
end

--- Open the view on a run in progress.
---@param run parley.Run
function M.stream(run)
  open()
  shown = run
  streaming = run
  draw_replies(run)
  if run.kind == "review" then
    scroll_to_top() -- its best findings come first
    M.fetch_findings(run)
  else
    api.nvim_win_set_cursor(window(), { api.nvim_buf_line_count(buffer), 0 })
  end
end

--- Fetch the findings of a review in progress, if it is on view.
---@param run parley.Run
function M.fetch_findings(run)
  if streaming == run and is_showing(run.run) then
    server.execute(run.client, "result", { run = run.run }, function(result)
      run.findings = result.findings
      M.refresh(run)
    end)
  end
end

--- Redraw a run in progress shortly, if it is on view.
---@param run parley.Run
function M.refresh(run)
  if streaming == run and not redraw_due then
    redraw_due = true
    vim.defer_fn(function()
      redraw_due = false
      if streaming and is_showing(streaming.run) then
        draw_replies(streaming)
      end
    end, REDRAW_MS)
  end
end

--- Put a run's report in place of its replies, if it is on view.
---@param run { run: string, client: vim.lsp.Client }
function M.finish(run)
  if not is_showing(run.run) then
    return
  end
  server.execute(run.client, "report", { run = run.run, show = false }, function(report)
    if is_showing(run.run) then
      streaming = nil
      draw_report(report.markdown)
      scroll_to_top()
    end
  end)
end

--- Open the view on a run's report.
---@param client vim.lsp.Client
---@param id string
function M.report(client, id)
  open()
  shown = { client = client, run = id }
  streaming = nil
  M.finish(shown)
end

return M
