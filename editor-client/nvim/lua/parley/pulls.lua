--- Picking a pull request, and posting its review.
local findings = require("parley.findings")
local picker = require("parley.picker")
local server = require("parley.server")

local M = {}

local function one_line(text)
  return (text:gsub("[%s%c]+", " "))
end

--- Call `proceed` with the pull request that was typed, or else ask for one.
---@param call parley.Call
---@param proceed fun(pr: string|integer)
function M.choose(call, proceed)
  if call.text then
    return proceed(call.text)
  end
  server.execute(call.client, "pullRequests", { uri = call.uri }, function(pulls)
    if #pulls == 0 then
      return server.tell("There is no open pull request.")
    end
    picker.select("Pull request", pulls, function(pull)
      return one_line(("#%d %s (%s)"):format(pull.number, pull.title, pull.author))
    end, function(pull)
      proceed(pull.number)
    end)
  end)
end

--- Put a review's findings in the quickfix list.
---@param client vim.lsp.Client
---@param run string
function M.list(client, run)
  server.execute(client, "pullFindings", { run = run }, function(review)
    for _, finding in ipairs(review.findings) do
      if finding.uri then
        vim.b[vim.uri_to_bufnr(finding.uri)].parley_client = client.id
      end
    end
    findings.fill(review)
  end)
end

--- Ask which findings to post. The menu opens again after each is ticked or unticked.
---@param dropped table<string, true>
local function choose_findings(client, review, dropped)
  local kept = #review.findings - vim.tbl_count(dropped)
  local function post()
    local without = next(dropped) and vim.tbl_keys(dropped) or nil
    server.execute(client, "postReview", { run = review.run, without = without })
  end
  local entries = { { ("Post, with %d of %d findings"):format(kept, #review.findings), post } }
  for _, finding in ipairs(review.findings) do
    local mark = dropped[finding.id] and "[ ]" or "[x]"
    table.insert(entries, {
      one_line(("%s %s  %s"):format(mark, finding.location, finding.message)),
      function()
        dropped[finding.id] = not dropped[finding.id] or nil
        choose_findings(client, review, dropped)
      end,
    })
  end
  picker.menu(("Review of #%d"):format(review.pull_request.number), entries)
end

---@param call parley.Call
function M.post(call)
  server.execute(call.client, "pullFindings", {}, function(review)
    choose_findings(call.client, review, {})
  end)
end

return M
