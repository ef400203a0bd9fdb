-- The debugger through nvim-dap where that is installed, and commands in a terminal.

local M = {}

function M.in_terminal(session)
  vim.api.nvim_open_win(vim.api.nvim_create_buf(true, true), true, { split = 'below', win = -1 })
  vim.fn.jobstart(session.command, { term = true, cwd = session.cwd })
  vim.cmd.startinsert()
end

function M.start(session)
  local has_dap, dap = pcall(require, 'dap')
  if not has_dap or type(session.adapter) ~= 'table' then
    return M.in_terminal(session)
  end
  dap.adapters.oxide_lsp = {
    type = 'executable',
    command = session.adapter[1],
    args = vim.list_slice(session.adapter, 2),
    options = { initialize_timeout_sec = 30 },
  }
  dap.run(vim.tbl_extend('force', session.configuration, { type = 'oxide_lsp', request = 'launch', name = session.kernel }))
end

local function ids(text)
  local x, y, z = unpack(vim.split(text, ','))
  return ('(%d,%d,%d)'):format(x, y or 0, z or 0)
end

function M.switch_thread(block, thread)
  local has_dap, dap = pcall(require, 'dap')
  local session = has_dap and dap.session()
  if not (session and (block or ''):match('^[%d,]+$') and (thread or ''):match('^[%d,]+$')) then
    return vim.notify('oxide-lsp: in an nvim-dap session, give `:Oxide thread BLOCK THREAD`', vim.log.levels.WARN)
  end
  local expression = ('cuda block %s thread %s'):format(ids(block), ids(thread))
  -- nvim-dap takes a second stop of one thread for a mistake.
  local stopped = session.stopped_thread_id
  session.stopped_thread_id = nil
  session:request('evaluate', { expression = expression, context = 'repl' }, function(failure)
    session.stopped_thread_id = session.stopped_thread_id or stopped
    return failure and vim.notify('oxide-lsp: ' .. tostring(failure), vim.log.levels.ERROR)
  end)
end

-- The session on the emulator, and the expression that the words after `:Oxide ACTION` give, or else the cursor.
local function on_emulator(action, ...)
  local has_dap, dap = pcall(require, 'dap')
  local session = has_dap and dap.session()
  if not (session and session.config.job) then
    local usage = 'oxide-lsp: in an nvim-dap session on the emulator, give `:Oxide %s EXPRESSION`'
    return vim.notify(usage:format(action), vim.log.levels.WARN)
  end
  local typed = table.concat({ ... }, ' ')
  return session, typed ~= '' and typed or vim.fn.expand('<cexpr>')
end

function M.across_threads(...)
  local session, expression = on_emulator('across', ...)
  if session then
    require('oxide_lsp.across_threads').show(session, expression)
  end
end

-- nvim-dap has no data breakpoints of its own.
function M.watch(...)
  local session, expression = on_emulator('watch', ...)
  if not session then
    return
  end
  local frame = session.current_frame
  local request = { expression = 'watch ' .. expression, context = 'repl', frameId = frame and frame.id }
  session:request('evaluate', request, function(failure, answer)
    local level = failure and vim.log.levels.ERROR or vim.log.levels.INFO
    vim.notify('oxide-lsp: ' .. (failure and tostring(failure) or answer.result), level)
  end)
end

return M
