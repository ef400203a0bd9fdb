-- Drives the plugin in a real headless Neovim, and prints what it saw as JSON.

local seen = {}
local function wait(question)
  assert(vim.wait(90000, question, 20), debug.traceback('timed out'))
end

vim.lsp.config('oxide_lsp', { init_options = { trusted = true } })
vim.lsp.enable('oxide_lsp')
vim.cmd.edit(arg[1])
local source = vim.api.nvim_get_current_buf()
wait(function() return #vim.diagnostic.get(source) > 0 end)
seen.diagnostics = vim.tbl_map(function(one) return one.code end, vim.diagnostic.get(source))

local line = vim.fn.search('get_unchecked_mut')
vim.fn.setline(line, (vim.fn.getline(line):gsub('i / 2', 'i')))
wait(function() return #vim.diagnostic.get(source) == 0 end)

local client = vim.lsp.get_clients({ bufnr = source })[1]
local document = { textDocument = { uri = vim.uri_from_bufnr(source) } }
local lenses = client:request_sync('textDocument/codeLens', document, 90000, source).result
seen.lenses = vim.tbl_map(function(lens) return lens.command.title end, lenses)
client:exec_cmd(lenses[3].command, { bufnr = source })
wait(function() return vim.api.nvim_buf_get_name(0):match('%.ptx$') ~= nil end)
seen.ptx = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), '\n')
local listing = vim.api.nvim_get_current_buf()
seen.beside = vim.fn.bufwinid(source) ~= -1
wait(function() return vim.lsp.get_clients({ bufnr = listing })[1] == client end)
vim.api.nvim_buf_set_lines(source, line - 1, line - 1, false, { 'thread::sync_threads();' })
wait(function() return table.concat(vim.api.nvim_buf_get_lines(listing, 0, -1, false)):find('bar.sync') ~= nil end)

-- These two notifications need a GPU, so they are given to the handlers directly.
client.handlers['oxide/runResult'](nil, { text = 'one\ntwo' })
seen.run = vim.api.nvim_buf_get_lines(vim.fn.bufnr('oxide-lsp://runs'), 0, -1, false)
client.handlers['oxide/startDebugger'](nil, { command = { 'echo', "it's $HOME" }, cwd = '/' })
wait(function() return vim.fn.getline(1) ~= '' end)
seen.terminal = vim.fn.getline(1)

io.stdout:write(vim.json.encode(seen))
client:stop()
