vim.filetype.add({ extension = { ptx = 'ptx' } })
vim.api.nvim_set_hl(0, 'OxideMatch', { link = 'LspReferenceText', default = true })

vim.api.nvim_create_user_command('Oxide', function(given)
  require('oxide_lsp.commands').execute(given.fargs)
end, {
  desc = 'Run, debug or show the kernel under the cursor',
  nargs = '+',
  complete = function(start)
    return require('oxide_lsp.commands').complete(start)
  end,
})
