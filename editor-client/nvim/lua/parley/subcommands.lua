--- What `:Parley` can do. A new subcommand is one entry here and one in doc/parley.txt.
local crew = require("parley.crew")
local findings = require("parley.findings")
local hub = require("parley.hub")
local panel = require("parley.panel")
local patches = require("parley.patches")
local picker = require("parley.picker")
local pulls = require("parley.pulls")
local runs = require("parley.runs")
local server = require("parley.server")
local sessions = require("parley.sessions")
local view = require("parley.view")

---@class parley.Call
---@field client vim.lsp.Client
---@field uri? string The current buffer, if it is a file.
---@field range? lsp.Range
---@field options table<string, string>
---@field text? string

---@class parley.Subcommand
---@field about string
---@field options? string[] The `option=value` words that it takes, named as the server names them.
---@field text? string What its free text is, if it takes any.
---@field run fun(call: parley.Call)

--- Start a run. Its notifications drive the view from there on.
---@param call parley.Call
---@param command string
---@param arguments table
local function start(call, command, arguments)
  arguments = vim.tbl_extend("force", call.options, arguments, { wait = false })
  server.execute(call.client, command, arguments)
end

--- Call `proceed` with the text typed after the subcommand, or else ask for it.
---@param call parley.Call
---@param prompt string
---@param proceed fun(text: string)
local function with_text(call, prompt, proceed)
  if call.text then
    return proceed(call.text)
  end
  vim.ui.input({ prompt = prompt }, function(text)
    if text then
      proceed(text)
    end
  end)
end

local NOT_A_FILE = "This buffer is not a file. Open one, or name it with :file (no need to save)."

--- Make a subcommand that asks a question about the range or the file.
---@param command string
---@return fun(call: parley.Call)
local function question(command)
  return function(call)
    if call.range and not call.uri then
      return server.complain(NOT_A_FILE)
    end
    if not call.text then -- the agents start while the user types
      server.execute(call.client, "prepare", { uri = call.uri })
    end
    with_text(
      call,
      call.uri and "Question (empty for the default): " or "Question: ",
      function(text)
        start(call, command, { uri = call.uri, range = call.range, prompt = text })
      end
    )
  end
end

--- Make a subcommand that calls `command` on the finding at the cursor.
---@param command string
---@return fun(call: parley.Call)
local function on_finding(command)
  return function(call)
    findings.choose_at_cursor(call, function(id)
      server.execute(call.client, command, { uri = call.uri, finding = id })
    end)
  end
end

--- Call `proceed` with the workspace's runs, newest first, if it has any.
---@param call parley.Call
---@param proceed fun(summaries: table[])
local function with_runs(call, proceed)
  server.execute(call.client, "runs", { all = true }, function(summaries)
    if #summaries == 0 then
      return server.tell("There are no runs here yet.")
    end
    proceed(summaries)
  end)
end

--- Call `proceed` with the run on view, or else the latest.
---@param call parley.Call
---@param proceed fun(run: table)
local function with_run(call, proceed)
  local shown = view.shown()
  if shown then
    call.client = shown.client:is_stopped() and call.client or shown.client
    return proceed(shown)
  end
  with_runs(call, function(summaries)
    proceed(summaries[1])
  end)
end

local function describe_run(run)
  local started = os.date("%b %d %H:%M", math.floor(run.started))
  return ("%s  %-7s %-11s %s"):format(started, run.kind, run.status, run.title)
end

--- Send a command about the run on view, or else about one that is running.
local function on_running(call, command, title)
  local function send(run)
    server.execute(run.client or call.client, command, { run = run.run })
  end
  if view.has_focus() then
    send(view.shown())
  elseif #runs.live == 0 then
    server.tell("Nothing is running.")
  elseif #runs.live == 1 then
    send(runs.live[1])
  else
    picker.select(title, runs.live, describe_run, send)
  end
end

---@type table<string, parley.Subcommand>
return {
  ask = {
    about = "Ask one agent",
    options = { "agent", "contextFrom", "timeout" },
    text = "question",
    run = question("ask"),
  },
  fuse = {
    about = "Ask the panel, and fuse its replies into one answer",
    options = { "panel", "judge", "rounds", "contextFrom", "timeout" },
    text = "question",
    run = question("fuse"),
  },
  compare = {
    about = "Give the panel one prompt, and see each reply",
    options = { "panel", "concurrency", "contextFrom", "timeout" },
    text = "question",
    run = question("compare"),
  },
  edit = {
    about = "Have each panelist make a change, and compare their patches",
    options = { "panel", "judgedBy", "concurrency", "contextFrom", "timeout" },
    text = "task",
    run = function(call)
      with_text(call, "What is to change? ", function(text)
        vim.ui.input({ prompt = "Check each with (empty for none): " }, function(check)
          if check and text:find("%S") then
            local task = { uri = call.uri, range = call.range, prompt = text, check = check }
            start(call, "compare", vim.tbl_extend("error", task, { write = true }))
          end
        end)
      end)
    end,
  },
  apply = {
    about = "Pick a patch of the run on view, or the latest, and apply it",
    run = function(call)
      with_run(call, function(run)
        patches.choose(call.client, run.run)
      end)
    end,
  },
  retry = {
    about = "Run again only what failed in the run on view, or the latest",
    options = { "timeout" },
    run = function(call)
      with_run(call, function(run)
        start(call, "retry", { run = run.run })
      end)
    end,
  },
  debate = {
    about = "Have two agents work on a plan until both agree",
    options = { "panel", "turns", "fromPlan", "contextFrom", "timeout" },
    text = "task",
    run = function(call)
      if call.options.fromPlan ~= "true" then
        return question("debate")(call)
      elseif not call.uri then
        return server.complain(NOT_A_FILE)
      end
      start(call, "debate", { uri = call.uri, range = call.range, prompt = call.text })
    end,
  },
  steer = {
    about = "Say something to both sides of a running debate",
    text = "words",
    run = function(call)
      with_run(call, function(run)
        with_text(call, "Say to both: ", function(text)
          server.execute(call.client, "steer", { run = run.run, prompt = text }, function()
            server.tell("Both will hear that after this turn.")
          end)
        end)
      end)
    end,
  },
  continue = {
    about = "Continue a debate from its last finished turn",
    options = { "turns", "timeout" },
    run = function(call)
      with_run(call, function(run)
        start(call, "debate.resume", { run = run.run })
      end)
    end,
  },
  review = {
    about = "Have the panel review the range, the file or a change",
    options = {
      "scope",
      "base",
      "commit",
      "panel",
      "fresh",
      "verify",
      "prove",
      "contextFrom",
      "timeout",
    },
    text = "focus",
    run = function(call)
      if not (call.uri or call.options.scope or call.options.base or call.options.commit) then
        return server.complain(NOT_A_FILE)
      end
      start(call, "review", { uri = call.uri, range = call.range, focus = call.text })
    end,
  },
  pr = {
    about = "Review a pull request, picked from the open ones unless it is named",
    options = { "panel", "fresh", "verify", "prove", "timeout" },
    text = "number or URL",
    run = function(call)
      pulls.choose(call, function(pr)
        start(call, "review", { uri = call.uri, pr = pr })
      end)
    end,
  },
  post = {
    about = "Look over the latest review of a pull request, and post it",
    run = pulls.post,
  },
  followup = {
    about = "Ask a further question about the run on view, or the latest",
    options = { "timeout" },
    text = "question",
    run = function(call)
      with_run(call, function(run)
        with_text(call, "Follow-up: ", function(text)
          if text:find("%S") then
            start(call, "followUp", { run = run.run, prompt = text })
          end
        end)
      end)
    end,
  },
  cancel = {
    about = "End a run, and keep what has arrived",
    run = function(call)
      on_running(call, "cancel", "Cancel")
    end,
  },
  finish = {
    about = "Finish a review without its slow reviewers",
    run = function(call)
      on_running(call, "finish", "Finish")
    end,
  },
  show = {
    about = "Open the run on view, or the latest",
    run = function(call)
      with_run(call, function(run)
        runs.show(call.client, run)
      end)
    end,
  },
  runs = {
    about = "Reopen a past run",
    run = function(call)
      with_runs(call, function(summaries)
        picker.select("Runs", summaries, describe_run, function(run)
          runs.show(call.client, run)
        end)
      end)
    end,
  },
  findings = {
    about = "List the open findings in the quickfix window, by rank",
    options = { "votes", "severity" },
    run = findings.list,
  },
  discuss = {
    about = "Ask the panel about a finding",
    options = { "panel", "timeout" },
    text = "question",
    run = function(call)
      findings.choose_at_cursor(call, function(id)
        start(call, "askAbout", { uri = call.uri, finding = id, prompt = call.text })
      end)
    end,
  },
  fix = {
    about = "Hand findings, or the answer on view, to an agent or the clipboard",
    options = { "agent" },
    run = function(call)
      local task = { uri = call.uri, agent = call.options.agent, findings = findings.at_cursor(call) }
      if view.has_focus() then
        task.run = view.shown().run
      elseif call.range and #task.findings == 0 then
        return server.tell("There are no findings on these lines.")
      end
      findings.fix(call.client, task)
    end,
  },
  autofix = {
    about = "Have an agent fix a finding, or all that a review finds, in a worktree until clean",
    options = { "agent", "rounds", "scope", "base", "commit", "panel", "prove", "timeout" },
    text = "check",
    run = function(call)
      local task = { uri = call.uri, check = call.text }
      if call.options.scope or call.options.base or call.options.commit then
        return start(call, "fix", task)
      end
      findings.choose_at_cursor(call, function(id)
        start(call, "fix", vim.tbl_extend("error", task, { findings = { id } }))
      end)
    end,
  },
  prove = {
    about = "Have an agent write a test of a finding, and run it in a sandbox",
    options = { "agent", "timeout" },
    run = function(call)
      findings.choose_at_cursor(call, function(id)
        start(call, "prove", { uri = call.uri, finding = id })
      end)
    end,
  },
  proof = {
    about = "Show a finding's test and its output",
    run = on_finding("showProof"),
  },
  addtest = {
    about = "Add the test that proved a finding to the project",
    run = on_finding("addTest"),
  },
  dismiss = {
    about = "Hide a finding, in later reviews too",
    text = "reason",
    run = function(call)
      findings.choose_at_cursor(call, function(id)
        server.execute(call.client, "dismiss", { uri = call.uri, finding = id, reason = call.text })
      end)
    end,
  },
  fixed = {
    about = "Close a finding that you have fixed",
    run = on_finding("markFixed"),
  },
  restore = {
    about = "Undo a dismissal",
    run = function(call)
      findings.pick(call, "dismissed", {}, function(id)
        server.execute(call.client, "restore", { uri = call.uri, finding = id })
      end)
    end,
  },
  resume = {
    about = "Continue an agent's past conversation, in that agent or another",
    options = { "agent", "into", "all" },
    text = "search",
    run = sessions.resume,
  },
  share = {
    about = "Share a recap, or the latest session, and copy the key to its room",
    options = { "session", "run", "room" },
    text = "recap",
    run = hub.share,
  },
  join = {
    about = "Ask to join the room of a key, or start an agent in a room that you joined",
    options = { "into", "room" },
    text = "key",
    run = hub.join,
  },
  requests = {
    about = "List who asks to join your rooms",
    options = { "room" },
    run = hub.requests,
  },
  inbox = { about = "Read the new messages of your rooms", options = { "room" }, run = hub.inbox },
  send = {
    about = "Write to a room",
    options = { "room", "to" },
    text = "message",
    run = hub.send,
  },
  delegate = {
    about = "Give a persona a task, which goes on after Neovim closes",
    options = { "persona", "target", "access" },
    text = "task",
    run = function(call)
      if call.range and not call.uri then
        return server.complain(NOT_A_FILE)
      end
      crew.delegate(call)
    end,
  },
  crew = { about = "See what waits for you, and the crew's sessions", run = crew.show },
  console = { about = "Open the crew's web console", run = crew.console },
  convert = {
    about = "Write one agent's configuration for the others, after showing the plan",
    options = { "to", "source", "hooks", "permissions" },
    run = function(call)
      call.options.uri = call.uri
      server.execute(call.client, "convert", call.options)
    end,
  },
  hook = {
    about = "Have other vendors review an agent's turns: install, status or remove",
    text = "action",
    run = function(call)
      local action, agent = unpack(vim.split(call.text or "status", "%s+"))
      local commands = { install = "installHook", status = "hookStatus", remove = "removeHook" }
      if not commands[action] then
        return server.complain("Write :Parley hook install, status or remove.")
      end
      agent = action ~= "status" and agent or nil
      server.execute(call.client, commands[action], { uri = call.uri, agent = agent })
    end,
  },
  panel = {
    about = "Choose the agents, their models and the judge",
    options = { "judge" },
    text = "panel",
    run = panel.choose,
  },
}
