-- Whether a result that is shown still holds. It is out of date unless a live server says otherwise.

local server = require('oxide_lsp.server')

local M = {}

-- The server is asked this often, since no event tells of every file that a run has read.
M.HEARTBEAT_MS = 1000
local PATIENCE_MS = 5000
local NO_SERVER = 'the server has stopped, so it cannot tell what has changed since this run'
local NO_ANSWER = 'the server has not yet said whether anything has changed since this run'

-- `result` has an `id` and a `client_id`. This keeps its `outdated`, and when the server was `asked`.
function M.confirm(result, on_answer)
  local client = server.live_client(result.client_id)
  if not client then
    result.outdated = NO_SERVER
  elseif not result.asked then
    result.asked = vim.uv.now()
    client:request('oxide/runState', { id = result.id }, function(failure, answer)
      result.asked = nil
      result.outdated = failure and NO_ANSWER or type(answer.outdated) == 'string' and answer.outdated or nil
      on_answer()
    end)
  elseif vim.uv.now() - result.asked > PATIENCE_MS then
    result.outdated = result.outdated or NO_ANSWER
  end
end

return M
