--- Menus, through whatever provides `vim.ui.select`.
local M = {}

---@generic T
---@param prompt string
---@param items T[]
---@param label fun(item: T): string
---@param proceed fun(item: T) Not called if the menu is closed.
function M.select(prompt, items, label, proceed)
  vim.cmd.redraw() -- or the built-in menu stacks up under the one before
  vim.ui.select(items, { prompt = prompt, format_item = label, kind = "parley" }, function(item)
    if item then
      proceed(item)
    end
  end)
end

--- A menu in which each entry does its own thing.
---@param prompt string
---@param entries { [1]: string, [2]: fun() }[]
function M.menu(prompt, entries)
  M.select(prompt, entries, function(entry)
    return entry[1]
  end, function(entry)
    entry[2]()
  end)
end

return M
