--- Choosing among the patches of a run. The report shows each as a diff.
local picker = require("parley.picker")
local server = require("parley.server")

local M = {}

local function describe(patch)
  local paths = vim.tbl_map(function(file)
    return vim.fn.strtrans(file.path)
  end, patch.files)
  local check = patch.check and (", check %s"):format((patch.check.status:gsub("_", " "))) or ""
  return ("%s%s: %s"):format(patch.target, check, table.concat(paths, ", "))
end

---@param client vim.lsp.Client
---@param run string
function M.choose(client, run)
  server.execute(client, "result", { run = run }, function(result)
    local patches = vim.tbl_filter(function(patch)
      return #patch.files > 0
    end, result.patches or {})
    if #patches == 0 then
      return server.tell("That run has no patches. :Parley edit makes some.")
    end
    picker.select("Apply", patches, describe, function(patch)
      server.execute(client, "apply", { run = run, target = patch.target }, function()
        vim.cmd.checktime()
        server.tell(("The patch of %s is applied."):format(patch.target))
      end)
    end)
  end)
end

return M
