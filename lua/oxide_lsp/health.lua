-- `:checkhealth oxide_lsp` shows what `oxide-lsp doctor` finds.

local M = {}

local function examine()
  local client = vim.lsp.get_clients({ name = 'oxide_lsp' })[1]
  if client then -- it looks at the project only if that is trusted
    local asked = { command = 'oxide.doctor', arguments = { { uri = vim.uri_from_fname(client.root_dir) } } }
    return (client:request_sync('workspace/executeCommand', asked, 60000, next(client.attached_buffers)) or {}).result
  end
  local program = require('oxide_lsp.install').find()
  local done = program and vim.system({ program, 'doctor', '--format', 'json', vim.env.VIMRUNTIME }):wait()
  return done and done.stdout ~= '' and vim.json.decode(done.stdout)
end

function M.check()
  local found = examine()
  vim.health.start('Features')
  if not (found and found.features) then
    return vim.health.error('the server is not installed, or does not start', ':Oxide install')
  end
  for _, feature in ipairs(found.features) do
    local report = feature.works and vim.health.ok or vim.health.warn
    report(feature.name .. (feature.works and '' or ' needs ' .. table.concat(feature.lacks, ', ')))
  end
  vim.health.start('Tools')
  for _, check in ipairs(found.checks) do
    local report = check.ok and vim.health.ok or vim.health.warn
    report(check.name .. ': ' .. check.detail, not check.ok and check.fix or nil)
  end
  vim.health.start('Neovim')
  vim.health.info(pcall(require, 'dap') and 'Debug uses nvim-dap' or 'Debug uses a terminal, as nvim-dap is missing')
end

return M
