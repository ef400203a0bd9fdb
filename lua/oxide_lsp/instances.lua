-- The picker for one instance of a generic kernel, and for what to do with it.

local server = require('oxide_lsp.server')

local M = {}

local ACTIONS = {
  { title = 'Show PTX', command = 'oxide.showPtx' },
  { title = 'Run', command = 'oxide.run' },
  { title = 'Debug', command = 'oxide.debug' },
}

-- The name of the instance with these generic arguments. The user may have typed the brackets or the kernel too.
function M.name(kernel, typed)
  for _, opening in ipairs({ kernel .. '::<', kernel .. '<', '::<', '<' }) do
    if vim.startswith(typed, opening) then
      return kernel .. '::<' .. typed:sub(#opening + 1)
    end
  end
  return ('%s::<%s>'):format(kernel, typed)
end

local function title_of(item)
  return item.title
end

function M.ask_for_action(client, uri, instance)
  vim.ui.select(ACTIONS, { prompt = instance, format_item = title_of }, function(action)
    if action then
      server.execute(client, action.command, { uri = uri, kernel = instance })
    end
  end)
end

-- Handles `oxide/pickInstance`.
function M.pick(choice, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  local signature = ('%s<%s>'):format(choice.kernel, table.concat(choice.parameters, ', '))

  local function ask_for_arguments()
    vim.ui.input({ prompt = ('Generic arguments of %s: '):format(signature) }, function(typed)
      typed = vim.trim(typed or '')
      if typed ~= '' then
        M.ask_for_action(client, choice.uri, M.name(choice.kernel, typed))
      end
    end)
  end

  if #choice.instances == 0 then
    return ask_for_arguments()
  end
  local items = vim.tbl_map(function(instance)
    return { title = ('%s  (%s)'):format(instance.name, instance.summary), instance = instance.name }
  end, choice.instances)
  table.insert(items, { title = 'Type generic arguments…' })
  vim.ui.select(items, { prompt = signature, format_item = title_of }, function(item)
    if item and item.instance then
      M.ask_for_action(client, choice.uri, item.instance)
    elseif item then
      ask_for_arguments()
    end
  end)
end

return M
