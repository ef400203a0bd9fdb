-- Clicks Debug in the reduction example: `nvim -l debugging.lua FILE`. It uses nvim-dap if that is on the runtime path.

local function await(what, condition)
  local found
  assert(vim.wait(60000, function()
    found = condition()
    return found
  end, 50), 'timed out: ' .. what)
  return found
end

vim.lsp.config('oxide_lsp', { cmd = { vim.env.PYTHON, '-m', 'oxide_lsp', 'serve' }, root_dir = vim.fs.dirname(arg[1]) })
vim.secure.read = function()
  return true
end
vim.lsp.enable('oxide_lsp')
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
await('the server', function()
  return vim.lsp.get_clients({ bufnr = 0 })[1]
end)
local has_dap, dap = pcall(require, 'dap')
local line = vim.fn.search('let mut half')
if has_dap then
  dap.toggle_breakpoint()
end
vim.cmd('Oxide debug')

if not has_dap then
  local function shows(text)
    await(text, function()
      return vim.bo.buftype == 'terminal' and table.concat(vim.fn.getline(1, '$')):find(text, 1, true)
    end)
  end
  shows('block_sum (')
  vim.fn.chansend(vim.bo.channel, 'print input.length\n')
  return shows('$1 = 1000')
end

local function stopped(test)
  return await('a stop', function()
    local frame = dap.session() and dap.session().stopped_thread_id and dap.session().current_frame
    local variables = frame and frame.scopes and vim.iter(frame.scopes):fold({}, function(all, scope)
      return vim.list_extend(all, scope.name ~= 'Registers' and scope.variables or {})
    end)
    local values = variables and vim.iter(variables):fold({}, function(all, one)
      all[one.name] = one.value
      return all
    end)
    return values and test(frame.line, values) and values
  end)
end

stopped(function(at)
  return at < line
end)
dap.continue()
local block = stopped(function(at, values)
  return at == line and values.block
end).block
vim.cmd(('Oxide thread %s 9'):format(block))
stopped(function(_, values)
  return values.own == '9' and values.i == tostring(block * 256 + 9)
end)
dap.clear_breakpoints()
dap.step_over()
stopped(function(at, values)
  return at == line + 1 and values.half == '128'
end)
dap.continue()
await('its end', function()
  return not dap.session()
end)
