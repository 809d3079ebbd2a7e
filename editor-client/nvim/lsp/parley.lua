---@type vim.lsp.Config
return {
  cmd = { "parley", "lsp" },
  root_markers = { ".git", ".parley.toml" },
  init_options = { events = true, showReports = false },
  handlers = {
    ["parley/run"] = function(_, notification, context)
      local client = vim.lsp.get_client_by_id(context.client_id)
      require("parley.runs").hear(client, require("parley.server").without_nulls(notification))
    end,
    ["window/showMessage"] = function(_, params)
      require("parley.runs").relay(params)
    end,
  },
  commands = {
    -- Its code action would otherwise only show the task, as it does in a client with no terminal.
    ["parley.fixWith"] = function(command, context)
      local task = require("parley.server").without_nulls(command.arguments[1])
      require("parley.findings").fix(vim.lsp.get_client_by_id(context.client_id), task)
    end,
  },
  on_exit = vim.schedule_wrap(function(_, _, client_id)
    require("parley.runs").abandon(client_id)
  end),
}
