-- Talking to the server, and to the user.

local M = {}

local PATIENCE_MS = 10000

function M.say(message, level)
  vim.notify('oxide-lsp: ' .. message, level or vim.log.levels.INFO)
end

function M.warn(message)
  M.say(message, vim.log.levels.WARN)
end

-- The client of the current buffer. If there is none, the user is told.
function M.client()
  local client = vim.lsp.get_clients({ name = 'oxide_lsp', bufnr = 0 })[1]
  if not client then
    M.warn('the server is not attached to this buffer')
  end
  return client
end

-- The kernels of the current buffer, from top to bottom.
function M.kernels(client)
  local uri = vim.uri_from_bufnr(0)
  local response = client:request_sync('oxide/overview', { uri = uri }, PATIENCE_MS)
  local overview = response and response.result or { kernels = {} }
  return vim.tbl_filter(function(kernel)
    return kernel.uri == uri
  end, overview.kernels)
end

-- The server shows the result, or the error, by itself.
function M.execute(client, command, target)
  local context = { bufnr = vim.uri_to_bufnr(target.uri) }
  client:exec_cmd({ command = command, title = command, arguments = { target } }, context)
end

-- Nil if it has stopped.
function M.live_client(id)
  local client = vim.lsp.get_client_by_id(id)
  return client and not client:is_stopped() and not client.rpc.is_closing() and client or nil
end

-- Neovim 0.12 never again sends the edits of a buffer that was once edited with no client attached, as after a crash.
-- All that the server said from then on would be stale, so it is stopped.
function M.stop_if_edits_get_lost(client, buffer)
  local function check(changedtick)
    local sent = vim.lsp.util.buf_versions[buffer]
    if M.live_client(client.id) and client.attached_buffers[buffer] and sent and sent < changedtick then
      M.warn("Neovim no longer sends this buffer's edits; save it, `:bwipeout` it and open it again")
      client:stop()
    end
  end
  vim.api.nvim_buf_attach(buffer, false, {
    on_lines = function(_, _, changedtick)
      if changedtick then
        vim.schedule(function()
          check(changedtick)
        end)
      end
      return client:is_stopped()
    end,
  })
end

return M
