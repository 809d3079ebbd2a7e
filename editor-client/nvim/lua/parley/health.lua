--- `:checkhealth parley`.
local server = require("parley.server")

local M = {}

local TIMEOUT_MS = 30000

local function check_agents(lineup)
  local absent = {}
  for _, agent in ipairs(lineup.agents) do
    local line = ("%s: %s"):format(agent.name, (agent.state:gsub("_", " ")))
    if agent.state == "ready" then
      vim.health.ok(line .. (agent.billing and ", " .. agent.billing or ""))
    elseif agent.state == "not_installed" then
      table.insert(absent, agent.name)
    else
      vim.health.warn(line, agent.remedy)
    end
  end
  if #absent > 0 then
    vim.health.info("Not installed: " .. table.concat(absent, ", "))
  end
  if #lineup.panel > 0 then
    vim.health.ok("Panel: " .. table.concat(lineup.panel, ", "))
  else
    vim.health.warn("No agent is ready, so only reviews run, with static analysers.")
  end
  vim.health.info("`parley doctor` checks each login, and says how to install the rest.")
end

function M.check()
  vim.health.start("Server")
  local client, problem = server.connect()
  if not client then
    return vim.health.error(assert(problem))
  end
  local version = client.server_info.version
  vim.health.ok(("parley %s, in %s"):format(version, client.root_dir or "no project"))

  vim.health.start("Agents")
  local lineup, failure = server.await(client, "agents", {}, TIMEOUT_MS)
  if not lineup then
    return vim.health.error(assert(failure))
  end
  check_agents(lineup)
end

return M
