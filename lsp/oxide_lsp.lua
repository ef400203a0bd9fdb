-- Found by `vim.lsp.enable('oxide_lsp')`. docs/protocol.md says what passes between it and the server.

local function handler(module, name)
  return function(_, params, context)
    return require('oxide_lsp.' .. module)[name](params, context)
  end
end

return {
  cmd = function(dispatchers)
    return vim.lsp.rpc.start({ require('oxide_lsp.install').find(), 'serve' }, dispatchers)
  end,
  filetypes = { 'rust', 'cuda', 'ptx' },
  root_dir = function(buffer, start)
    require('oxide_lsp.install').ensure(buffer, function()
      local markers = { 'oxide-lsp.toml', 'Cargo.toml', '.git' }
      start(vim.fs.root(buffer, markers) or vim.fs.dirname(vim.api.nvim_buf_get_name(buffer)))
    end)
  end,
  -- A PTX document lies outside the project, and belongs to the server that wrote it.
  reuse_client = function(server, config)
    return server.name == config.name
      and (server.root_dir == config.root_dir or require('oxide_lsp.listings').owner(config.root_dir) == server.id)
  end,
  capabilities = {
    experimental = {
      oxide = {
        runResult = true,
        runProgress = true,
        profileResult = true,
        tuningProposal = true,
        tuningResult = true,
        startDebugger = true,
        runInTerminal = true,
        listingChanged = true,
        pickInstance = true,
        chooseFeatures = true,
        showLaunches = true,
        showCost = true,
        trust = true,
      },
    },
  },
  before_init = function(params)
    -- Pushed diagnostics need no second request once the compiler has answered.
    params.capabilities.textDocument.diagnostic = nil
    params.capabilities.workspace.codeLens = { refreshSupport = true }
  end,
  handlers = {
    ['textDocument/publishDiagnostics'] = handler('duplicates', 'published'),
    ['workspace/codeLens/refresh'] = handler('lenses', 'refresh'),
    ['window/showDocument'] = handler('listings', 'show'),
    ['oxide/listingChanged'] = handler('listings', 'changed'),
    ['oxide/runResult'] = handler('runs', 'show'),
    ['oxide/runProgress'] = handler('runs', 'progress'),
    ['oxide/profileResult'] = handler('measurements', 'show_profile'),
    ['oxide/tuningProposal'] = handler('tuning', 'ask'),
    ['oxide/tuningResult'] = handler('measurements', 'show_sweep'),
    ['oxide/startDebugger'] = handler('debugging', 'start'),
    ['oxide/runInTerminal'] = handler('debugging', 'in_terminal'),
    ['oxide/pickInstance'] = handler('instances', 'pick'),
    ['oxide/chooseFeatures'] = handler('cargo', 'choose_features'),
    ['oxide/showLaunches'] = handler('launches', 'show'),
    ['oxide/showCost'] = handler('costs', 'show'),
    ['oxide/trust'] = handler('trust', 'ask'),
  },
  commands = {
    ['oxide.run'] = function(command, context)
      require('oxide_lsp.runs').run_again(command, context)
    end,
    ['oxide.fetch'] = function(command, context)
      require('oxide_lsp.cargo').fetch(command, context)
    end,
  },
  on_attach = function(server, buffer)
    server.server_capabilities.diagnosticProvider = nil
    require('oxide_lsp.lenses').keep_fresh(buffer)
    require('oxide_lsp.server').stop_if_edits_get_lost(server, buffer)
    require('oxide_lsp.listings').resume(server, buffer)
  end,
  on_exit = vim.schedule_wrap(function()
    require('oxide_lsp.listings').mark_all()
  end),
}
