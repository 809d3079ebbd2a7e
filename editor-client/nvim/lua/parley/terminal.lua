--- An agent's own interactive session, in a terminal window.
local M = {}

--- `launch` is as the server sent it: a null in `env` unsets that variable.
---@param launch { argv: string[], cwd: string, env: table<string, string|vim.NIL> }
function M.open(launch)
  vim.cmd("botright new")
  -- jobstart can set variables but not unset them, so those leave Neovim's own for a moment.
  local set, hidden = vim.empty_dict(), {}
  for name, value in pairs(launch.env) do
    if value == vim.NIL then
      hidden[name], vim.env[name] = vim.env[name], nil
    else
      set[name] = value
    end
  end
  -- As a list, argv reaches the agent with no shell in between.
  local ok, problem =
    pcall(vim.fn.jobstart, launch.argv, { term = true, cwd = launch.cwd, env = set })
  for name, value in pairs(hidden) do
    vim.env[name] = value
  end
  if ok then
    vim.cmd.startinsert()
  else
    vim.cmd.bwipeout()
    require("parley.server").complain(problem)
  end
end

return M
