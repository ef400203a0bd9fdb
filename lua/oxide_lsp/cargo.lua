-- Choosing Cargo features, and `cargo fetch`.

local server = require('oxide_lsp.server')

local M = {}

local DEFAULTS = 'default features'

-- Changes the settings of a running client. They are in its `config` too, so that a restart keeps them.
local function store(client, features, has_default)
  local changes = { ['oxide-lsp'] = { compile = { default_features = has_default } } }
  local settings = vim.tbl_deep_extend('force', vim.deepcopy(client.settings), changes)
  settings['oxide-lsp'].compile.features = features -- a list is replaced, not merged
  client.settings = settings
  client.config.settings = settings
  client:notify('workspace/didChangeConfiguration', { settings = settings })
end

local function apply(client, available, is_on)
  local features = vim.tbl_filter(function(name)
    return is_on[name]
  end, available)
  if #features == 0 and is_on[DEFAULTS] then
    features = { 'default' } -- an empty list would leave the choice to the server
  end
  store(client, features, is_on[DEFAULTS])
end

-- `vim.ui.select` takes one item, so the list comes back after each feature that is switched.
local function ask_for_features(client, choice, is_on)
  local items = {}
  local function offer(title, act)
    table.insert(items, { title = title, act = act })
  end

  offer('Apply', function()
    apply(client, choice.available, is_on)
  end)
  for _, name in ipairs({ DEFAULTS, unpack(choice.available) }) do
    offer((is_on[name] and '[x] ' or '[ ] ') .. name, function()
      is_on[name] = not is_on[name]
      ask_for_features(client, choice, is_on)
    end)
  end
  offer('Choose automatically', function()
    store(client, {}, true)
  end)

  local options = {
    prompt = 'Cargo features of ' .. choice.package,
    format_item = function(item)
      return item.title
    end,
  }
  vim.ui.select(items, options, function(item)
    if item then
      vim.schedule(item.act) -- a picker has to close before it opens again
    end
  end)
end

-- Handles `oxide/chooseFeatures`.
function M.choose_features(choice, context)
  if type(choice.settings_file) == 'string' then
    local file = vim.uri_to_fname(choice.settings_file)
    vim.cmd.split({ file, magic = { file = false, bar = false } })
    local message = '%s sets the features, and overrides the editor. Change them there. %s has: %s'
    return server.say(message:format(vim.fs.basename(file), choice.package, table.concat(choice.available, ', ')))
  end
  local is_on = { [DEFAULTS] = choice.default_features }
  for _, name in ipairs(choice.features) do
    is_on[name] = true
  end
  ask_for_features(vim.lsp.get_client_by_id(context.client_id), choice, is_on)
end

-- Runs `oxide.fetch`. It can take minutes, and Neovim shows a server's progress only if it is set up to.
function M.fetch(command, context)
  server.say('running cargo fetch…')
  local params = { command = command.command, arguments = command.arguments }
  vim.lsp.get_client_by_id(context.client_id):request('workspace/executeCommand', params, nil, context.bufnr)
end

return M
