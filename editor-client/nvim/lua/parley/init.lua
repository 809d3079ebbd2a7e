--- The plugin's public API.
local M = {}

--- The runs in progress, for a status line: "Parley: review 2/3". Empty when there are none.
---@return string
function M.status()
  return require("parley.progress").for_status_line(require("parley.runs").live)
end

return M
