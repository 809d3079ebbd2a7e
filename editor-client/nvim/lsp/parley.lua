---@type vim.lsp.Config
return {
  cmd = { "parley", "lsp" },
  root_markers = { ".git", ".parley.toml" },
  init_options = {
    events = true,
    showReports = false,
    input = true,
    -- Use a message for crew requests: a sudden prompt would take the keys being typed.
    inboxHint = "(:Parley crew)",
  },
  handlers = {
    ["parley/run"] = function(_, notification, context)
      local client = vim.lsp.get_client_by_id(context.client_id)
      local event = require("parley.server").without_nulls(notification)
      require("parley.runs").on_notification(client, event)
    end,
    ["window/showMessage"] = function(_, params)
      require("parley.runs").on_message(params)
    end,
    ["window/showMessageRequest"] = function(...)
      vim.cmd.redraw() -- or the document that it asks about is not on the screen yet
      return vim.lsp.handlers["window/showMessageRequest"](...)
    end,
    ["parley/input"] = function(_, params)
      local waiting = coroutine.running()
      local prompt = params.prompt == "" and params.title .. ": " or params.prompt .. " "
      vim.schedule(function()
        vim.ui.input({ prompt = prompt }, function(text)
          coroutine.resume(waiting, text or vim.NIL)
        end)
      end)
      return coroutine.yield()
    end,
    -- A report opens as a scratch buffer, so that commands given in it use the working directory.
    ["window/showDocument"] = function(problem, params, context)
      if not (params.external or params.selection) then -- only code has a selection
        local buffer = vim.uri_to_bufnr(params.uri)
        vim.bo[buffer].buftype = "nowrite"
        if vim.api.nvim_buf_is_loaded(buffer) then -- it holds an earlier one
          vim.api.nvim_buf_call(buffer, function()
            vim.cmd("silent edit!")
          end)
        end
        if params.uri:match("/reports/crew%-%w+%.md$") then
          require("parley.crew").follow(buffer)
        end
      end
      return vim.lsp.handlers["window/showDocument"](problem, params, context)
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
    require("parley.runs").on_server_exit(client_id)
  end),
}
