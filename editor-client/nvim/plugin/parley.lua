vim.api.nvim_create_user_command("Parley", function(typed)
  require("parley.command").run(typed)
end, {
  desc = "Make your coding agents work as a team",
  nargs = "*",
  range = true,
  complete = function(lead, line, cursor)
    return require("parley.command").complete(lead, line:sub(1, cursor))
  end,
})
