-- Found by `vim.lsp.enable('oxide_lsp')`. docs/protocol.md says what passes between it and the server.

local client = require('oxide_lsp')

return {
  cmd = { 'oxide-lsp', 'serve' },
  filetypes = { 'rust', 'ptx' },
  root_markers = { 'oxide-lsp.toml', 'Cargo.toml', '.git' },
  -- A PTX document lies outside the project, and belongs to the server that wrote it.
  reuse_client = function(server, config)
    return server.name == config.name and (server.root_dir == config.root_dir or vim.bo.filetype == 'ptx')
  end,
  capabilities = { experimental = { oxide = { runResult = true, startDebugger = true, listingChanged = true } } },
  before_init = function(params)
    -- Pushed diagnostics need no second request once the compiler has answered.
    params.capabilities.textDocument.diagnostic = nil
  end,
  handlers = {
    ['oxide/runResult'] = function(_, result)
      client.show_run(result)
    end,
    ['oxide/listingChanged'] = function(_, listing)
      client.reload(listing.uri)
    end,
    ['window/showDocument'] = function(error, shown, context)
      client.make_room(shown.uri)
      return vim.lsp.handlers['window/showDocument'](error, shown, context)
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
