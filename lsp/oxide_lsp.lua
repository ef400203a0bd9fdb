-- Found by `vim.lsp.enable('oxide_lsp')`. docs/protocol.md says what passes between it and the server.

local client = require('oxide_lsp')

return {
  cmd = { 'oxide-lsp', 'serve' },
  filetypes = { 'rust' },
  root_markers = { 'oxide-lsp.toml', 'Cargo.toml', '.git' },
  capabilities = { experimental = { oxide = { runResult = true, startDebugger = true } } },
  before_init = function(params)
    -- Pushed diagnostics need no second request once the compiler has answered.
    params.capabilities.textDocument.diagnostic = nil
  end,
  handlers = {
    ['oxide/runResult'] = function(_, result)
      client.show_run(result)
    end,
    ['oxide/startDebugger'] = function(_, session)
      client.start_debugger(session)
    end,
  },
  on_attach = function(server, buffer)
    server.server_capabilities.diagnosticProvider = nil
    client.keep_lenses_fresh(buffer)
  end,
}
