local M = {}

--- The runs in progress, for a status line: "Parley: review 2/3". Empty when there are none.
---@return string
function M.status()
  local parts = vim.tbl_map(function(run)
    return run.kind .. " " .. run.progress
  end, require("parley.runs").live)
  return #parts > 0 and "Parley: " .. table.concat(parts, ", ") or ""
end

return M
