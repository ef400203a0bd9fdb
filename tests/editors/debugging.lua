-- Debugs examples/matmul.rs on the emulator: `nvim -l debugging.lua FILE`. It uses nvim-dap if that is on the runtime
-- path, and else the terminal. A failed assertion ends it.

local SUM_LINE, STORE_LINE = 35, 41

local function await(condition)
  local found
  assert(vim.wait(60000, function()
    found = condition()
    return found
  end, 10), debug.traceback('timed out', 2))
  return found
end

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n')
end

local function click_debug()
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local asked = { textDocument = { uri = vim.uri_from_bufnr(0) } }
  local lens = vim.iter(client:request_sync('textDocument/codeLens', asked, 60000).result):find(function(each)
    return each.command and each.command.title == 'Debug'
  end)
  client:exec_cmd(lens.command, { bufnr = 0 })
end

local command = { vim.env.PYTHON, '-m', 'oxide_lsp', 'serve' }
local settings = { ['oxide-lsp'] = { run = { on = 'cpu' }, prove = { enable = false } } }
vim.lsp.config('oxide_lsp', { cmd = command, root_dir = vim.fs.dirname(arg[1]), settings = settings })
vim.secure.read = function()
  return true
end
vim.lsp.enable('oxide_lsp')
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
await(function()
  return vim.lsp.get_clients({ bufnr = 0 })[1]
end)

local has_dap, dap = pcall(require, 'dap')
if not has_dap then
  local function shows(text)
    await(function()
      return vim.bo.buftype == 'terminal' and text_of(0):find(text, 1, true)
    end)
  end
  click_debug()
  shows('(oxide)')
  vim.fn.chansend(vim.bo.channel, 'break 35 if k == 2\ncontinue\nprint total\n')
  return shows('$1 = 72')
end

-- Waits until nvim-dap shows this line, with these values among its locals.
local function stopped_at(line, expected)
  await(function()
    local frame = dap.session() and dap.session().stopped_thread_id and dap.session().current_frame
    local locals = frame and frame.line == line and frame.scopes and frame.scopes[1].variables
    local values = {}
    for _, variable in ipairs(locals or {}) do
      values[variable.name] = variable.value
    end
    return locals and vim.iter(expected):all(function(name, value)
      return values[name] == value
    end)
  end)
end

local function set_breakpoint(line, condition)
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  dap.set_breakpoint(condition)
end

local function end_session()
  dap.terminate()
  await(function()
    return not dap.session()
  end)
end

set_breakpoint(SUM_LINE, 'k == 2')
for _ = 1, tonumber(arg[2] or 0) do -- benchmarks/debugging.py asks for these
  local started = vim.uv.hrtime()
  click_debug()
  stopped_at(SUM_LINE, { total = '72' })
  io.write(('%.3f\n'):format((vim.uv.hrtime() - started) / 1e9))
  end_session()
end
click_debug()
stopped_at(SUM_LINE, { total = '72', k = '2', x = '0' })

vim.cmd('Oxide across total')
local threads = vim.fn.bufnr('oxide://threads')
await(function()
  return text_of(threads):find('y=0 +72 +73 +74 +75')
end)
vim.api.nvim_set_current_win(vim.fn.bufwinid(threads))
vim.fn.search(' 75 ')
vim.cmd.normal('l' .. vim.keycode('<CR>'))
stopped_at(SUM_LINE, { total = '75', x = '3' })

dap.step_back()
stopped_at(SUM_LINE - 1, { total = '75' })
dap.step_back()
stopped_at(SUM_LINE, { total = '0', k = '1' })
await(function()
  return text_of(threads):find('y=0 +0 +0 +0 +0')
end)

dap.clear_breakpoints()
vim.cmd('Oxide watch product[80]')
dap.continue()
stopped_at(STORE_LINE, { row = '1', col = '8' })
end_session()
assert(text_of(threads):find('total is out of date: the session has ended', 1, true))

-- Without the second barrier. The edit is not saved.
vim.api.nvim_buf_set_lines(0, SUM_LINE + 1, SUM_LINE + 2, true, {})
set_breakpoint(STORE_LINE - 1)
click_debug()
stopped_at(30, { step = '1' })
local session = dap.session()
assert(session.threads[1].name:find('writes at matmul.rs:30') and session.threads[2].name:find('reads at matmul.rs:35'))
local block, thread = session.threads[2].name:match('block %((.-)%), thread %((.-)%)')
vim.cmd(('Oxide thread %s %s'):format(block, thread))
stopped_at(SUM_LINE, { step = '0', k = '0' })
end_session()
