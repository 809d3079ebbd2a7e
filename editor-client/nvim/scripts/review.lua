--- Review files and print the findings:  nvim --headless --clean -l review.lua FILE...
---
--- Exit status: 0 no findings, 1 a review failed or fell short, 2 bad usage, 3 findings.
local plugin = vim.fs.dirname(vim.fs.dirname(vim.uv.fs_realpath(arg[0])))
vim.opt.runtimepath:prepend(plugin)
vim.o.swapfile, vim.o.modeline = false, false

local server = require("parley.server")

local FOREVER_MS = 2 ^ 31 - 1 -- the server times each agent out

--- Write one line, with control characters escaped: replies and file names can hold them.
local function say(stream, text)
  stream:write(vim.fn.strtrans((text:gsub("%s+", " "))), "\n")
end

local function exit(status)
  vim.cmd.cquit({ count = status }) -- unlike os.exit, this shuts the server down
end

vim.lsp.config("parley", {
  init_options = { events = false },
  handlers = {
    ["window/showMessage"] = function(_, params)
      say(io.stderr, params.message)
    end,
  },
})

---@param file string
---@return table? result
---@return string? problem
local function review(file)
  vim.api.nvim_set_current_buf(vim.fn.bufadd(file))
  local client, problem = server.connect()
  if not client then
    return nil, problem
  end
  return server.await(client, "review", { uri = server.uri() }, FOREVER_MS)
end

local function print_finding(result, finding, file)
  local path = finding.path and vim.fs.joinpath(result.folder, finding.path) or file
  local place = vim.fn.fnamemodify(path, ":.")
  if finding.start_line then
    place = ("%s:%d:%d"):format(place, finding.start_line, finding.start_column or 1)
  end
  local sources = table.concat(finding.sources, ", ")
  say(io.stdout, ("%s: %s: %s [%s]"):format(place, finding.severity, finding.message, sources))
end

if #arg == 0 then
  say(io.stderr, "usage: nvim --headless --clean -l review.lua FILE...")
  exit(2)
end
for _, file in ipairs(arg) do
  if vim.fn.filereadable(file) == 0 then
    say(io.stderr, file .. " is not a file that can be read.")
    exit(2)
  end
end

local is_incomplete = false
local found = false
for _, file in ipairs(arg) do
  local result, problem = review(file)
  if problem then
    say(io.stderr, problem)
  end
  if not result or result.status ~= "complete" or #result.skipped > 0 then
    is_incomplete = true
  end
  for _, finding in ipairs(result and result.findings or {}) do
    found = true
    print_finding(result, finding, file)
  end
end
if is_incomplete then
  exit(1)
end
exit(found and 3 or 0)
