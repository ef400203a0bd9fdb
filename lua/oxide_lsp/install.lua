-- Find the server, or install it from this very checkout.

local M = {}

local root = vim.fs.normalize(debug.getinfo(1, 'S').source:sub(2) .. '/../../..')
local home = vim.fs.joinpath(vim.fn.stdpath('data'), 'oxide-lsp')
local scripts = vim.fs.joinpath(home, vim.fn.has('win32') == 1 and 'Scripts' or 'bin')
local waiting, has_asked = {}, false

function M.find()
  for _, name in ipairs({ 'oxide-lsp', scripts .. '/oxide-lsp' }) do
    if vim.fn.executable(name) == 1 then
      return vim.fn.exepath(name)
    end
  end
end

local function python()
  local check = 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
  return vim.iter({ 'python3', 'python3.14', 'python3.13', 'python3.12', 'python3.11', 'python' }):find(function(name)
    return vim.fn.executable(name) == 1 and vim.system({ name, '-I', '-c', check }):wait().code == 0
  end)
end

local function run(command, after)
  vim.system(command, { text = true }, vim.schedule_wrap(function(done)
    if done.code == 0 then
      return after()
    end
    vim.notify('oxide-lsp was not installed: ' .. vim.trim(done.stderr):match('[^\n]*$'), vim.log.levels.ERROR)
  end))
end

-- The install is editable, so an update of the plugin updates the server too.
function M.install()
  local found = python()
  if not found then
    return vim.notify('oxide-lsp needs Python 3.11 or later on PATH, with venv', vim.log.levels.ERROR)
  end
  vim.notify('oxide-lsp: installing the server')
  run({ found, '-I', '-m', 'venv', home }, function()
    run({ scripts .. '/python', '-I', '-m', 'pip', 'install', '--quiet', '--editable', root }, function()
      vim.notify('oxide-lsp: the server is installed')
      while #waiting > 0 do
        pcall(table.remove(waiting))
      end
    end)
  end)
end

-- Someone who writes no kernels is never asked to install anything.
function M.ensure(buffer, start)
  if M.find() or type(vim.lsp.config.oxide_lsp.cmd) == 'table' then
    return start()
  end
  table.insert(waiting, start)
  local text = table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n')
  if not has_asked and vim.regex([[cuda_device\|#\[kernel\|\<cust::\|baracuda\|cutile]]):match_str(text) then
    has_asked = true
    vim.schedule(function()
      local prompt = ('Install the oxide-lsp server into %s?'):format(home)
      vim.ui.select({ 'Install', 'Not now' }, { prompt = prompt }, function(choice)
        return choice == 'Install' and M.install()
      end)
    end)
  end
end

return M
