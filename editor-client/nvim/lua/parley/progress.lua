--- The progress of runs: for a status line, or else in a corner while they are not on view.
local api = vim.api
local view = require("parley.view")

local M = {}

local window = -1
local has_status_line = false

---@param runs parley.Run[]
local function describe(runs)
  local parts = vim.tbl_map(function(run)
    return run.kind .. " " .. run.progress
  end, runs)
  return #parts > 0 and "Parley: " .. table.concat(parts, ", ") or ""
end

--- Put `text` in the corner of this tab page, or with "" leave the corner empty.
---@param text string
local function draw(text)
  local is_here = vim.list_contains(api.nvim_tabpage_list_wins(0), window)
  if api.nvim_win_is_valid(window) and (text == "" or not is_here) then
    api.nvim_win_close(window, true)
  end
  if text == "" then
    return
  end
  local place = {
    relative = "editor",
    anchor = "SE",
    row = vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.min(api.nvim_strwidth(text) + 2, vim.o.columns),
    height = 1,
  }
  if is_here then
    api.nvim_win_set_config(window, place)
  else
    local look = { style = "minimal", border = "none", focusable = false, noautocmd = true }
    local buffer = api.nvim_create_buf(false, true)
    vim.bo[buffer].bufhidden = "wipe"
    window = api.nvim_open_win(buffer, false, vim.tbl_extend("error", place, look))
  end
  api.nvim_buf_set_lines(api.nvim_win_get_buf(window), 0, -1, false, { " " .. text })
end

--- The text for a status line. Once that has been asked for, the corner stays empty.
---@param runs parley.Run[]
---@return string
function M.for_status_line(runs)
  has_status_line = true
  return describe(runs)
end

---@param runs parley.Run[] Those in progress.
function M.show(runs)
  vim.cmd.redrawstatus({ bang = true })
  local not_shown = vim.tbl_filter(function(run)
    return not has_status_line and run.run ~= (view.shown() or {}).run
  end, runs)
  local is_locked = vim.fn.getcmdwintype() ~= "" -- the command-line window blocks other windows
  if not is_locked then
    draw((describe(not_shown):gsub("%s+", " ")))
  end
  local group = api.nvim_create_augroup("parley.progress", {})
  if #runs > 0 or is_locked then
    api.nvim_create_autocmd({ "TabEnter", "VimResized", "WinEnter", "WinClosed", "CmdwinLeave" }, {
      group = group,
      callback = vim.schedule_wrap(function()
        M.show(require("parley.runs").live)
      end),
    })
  end
end

return M
