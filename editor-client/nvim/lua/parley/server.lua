--- Connecting to `parley lsp`, and calling its commands.
local M = {}

local START_TIMEOUT_MS = 30000

---@param message string
---@param level? integer
function M.tell(message, level)
  vim.notify("Parley: " .. message, level or vim.log.levels.INFO)
end

---@param message string
function M.complain(message)
  M.tell(message, vim.log.levels.ERROR)
end

--- Replace JSON nulls with nil. Neovim 0.12 decodes them as `vim.NIL`, which is truthy.
function M.without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(M.without_nulls, value)
  elseif value ~= vim.NIL then
    return value
  end
end

--- The current buffer's URI, if it stands for a file. That file need not be saved.
---@return string?
function M.uri()
  if vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) ~= "" then
    return vim.uri_from_bufnr(0)
  end
end

--- The server for the current buffer or else the working directory, started if need be.
---@return vim.lsp.Client? client
---@return string? problem
function M.connect()
  if vim.fn.has("nvim-0.11") == 0 then
    return nil, "Neovim 0.11 or later is needed."
  end
  local is_file = M.uri() ~= nil
  -- A copy of a pull request's file is in no project, and names the server that made it.
  local client = vim.b.parley_client and vim.lsp.get_client_by_id(vim.b.parley_client)
  client = client or (is_file and vim.lsp.get_clients({ name = "parley", bufnr = 0 })[1])
  if client then
    return client
  end

  local config = vim.deepcopy(vim.lsp.config.parley)
  if type(config.cmd) == "table" and vim.fn.executable(config.cmd[1]) == 0 then
    return nil, ("`%s` was not found. See :help parley-install."):format(config.cmd[1])
  end
  if type(config.root_dir) ~= "string" then
    config.root_dir = vim.fs.root(is_file and 0 or vim.fn.getcwd(), config.root_markers)
  end
  local id = vim.lsp.start(config, { attach = is_file, reuse_client = config.reuse_client })
  client = id and vim.lsp.get_client_by_id(id)
  vim.wait(START_TIMEOUT_MS, function()
    return not client or client.initialized or client:is_stopped()
  end, 10)
  if client and client.initialized then
    return client
  end
  return nil, "The server did not start. Its log is " .. vim.lsp.log.get_filename()
end

---@param name string
---@param arguments table
---@return lsp.ExecuteCommandParams
local function params(name, arguments)
  return { command = "parley." .. name, arguments = { next(arguments) and arguments or nil } }
end

--- Call `parley.<name>`.
---@param client vim.lsp.Client
---@param name string
---@param arguments table
---@param on_result? fun(result: any)
---@param on_error? fun(message: string) Shows the message when absent.
function M.execute(client, name, arguments, on_result, on_error)
  on_error = on_error or M.complain
  local sent = client:request("workspace/executeCommand", params(name, arguments), function(err, it)
    if err then
      on_error(err.message)
    elseif on_result then
      on_result(M.without_nulls(it))
    end
  end)
  if not sent then
    on_error("The server has stopped. Run the command again.")
  end
end

--- Call `parley.<name>` and wait for it, where Neovim wants an answer at once.
---@param client vim.lsp.Client
---@param name string
---@param arguments table
---@param timeout_ms number
---@return any result
---@return string? problem
function M.await(client, name, arguments, timeout_ms)
  local outcome
  M.execute(client, name, arguments, function(result)
    outcome = { result = result }
  end, function(problem)
    outcome = { problem = problem }
  end)
  vim.wait(timeout_ms, function()
    return outcome ~= nil or client:is_stopped()
  end, 10)
  outcome = outcome or { problem = "The server did not answer." }
  return outcome.result, outcome.problem
end

return M
