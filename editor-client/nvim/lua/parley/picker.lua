--- Menus, through whatever provides `vim.ui.select`.
local M = {}

---@generic T
---@param prompt string
---@param items T[]
---@param label fun(item: T): string
---@param proceed fun(item: T) Not called if the menu is closed.
---@param on_close? fun() Called first, whether or not something was chosen.
function M.select(prompt, items, label, proceed, on_close)
  vim.cmd.redraw() -- or the built-in menu stacks up under the one before
  vim.ui.select(items, { prompt = prompt, format_item = label, kind = "parley" }, function(item)
    if on_close then
      on_close()
    end
    if item then
      proceed(item)
    end
  end)
end

--- A menu in which each entry does its own thing.
---@param prompt string
---@param entries { [1]: string, [2]: fun() }[]
---@param on_close? fun()
function M.menu(prompt, entries, on_close)
  M.select(prompt, entries, function(entry)
    return entry[1]
  end, function(entry)
    entry[2]()
  end, on_close)
end

return M
