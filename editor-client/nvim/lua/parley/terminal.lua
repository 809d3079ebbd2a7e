--- An agent's own interactive session, in a terminal window.
local M = {}

---@param launch { argv: string[], cwd: string, env: table<string, string>, unset: string[] }
function M.open(launch)
  vim.cmd("botright new")
  -- jobstart can set variables but not unset them, so unset them in Neovim for a moment.
  local hidden = {}
  for _, name in ipairs(launch.unset) do
    hidden[name] = vim.env[name]
    vim.env[name] = nil
  end
  local options = { term = true, cwd = launch.cwd, env = next(launch.env) and launch.env or nil }
  local ok, problem = pcall(vim.fn.jobstart, launch.argv, options) -- a list, so no shell reads it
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
