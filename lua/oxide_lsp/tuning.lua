-- What to try in a sweep, from the words after `:Oxide tune`.

local M = {}

-- By the option, the list of the sweep that its values go into.
local LISTS = { ['--vary'] = 'vary', ['--set'] = 'fixed', ['--where'] = 'where', ['--against'] = 'against' }

-- The sweep that some words ask for, and the words that are about the launch.
function M.split(words)
  local sweep, launch_words = vim.empty_dict(), {}
  for _, word in ipairs(words) do
    local option, value = word:match('^(.-)=(.*)$')
    local list = LISTS[option]
    if list then
      sweep[list] = vim.list_extend(sweep[list] or {}, { value })
    elseif option == '--max-variants' then
      sweep.max_variants = tonumber(value) or value
    elseif word == '--against-saved' then
      sweep.against_saved = true
    else
      table.insert(launch_words, word)
    end
  end
  return sweep, launch_words
end

-- Handles `oxide/tuningProposal`: the user may change it before anything is tried.
function M.ask(proposal, context)
  local words = vim.tbl_map(function(parameter)
    return '--vary=' .. parameter
  end, proposal.vary)
  local default = #words > 0 and table.concat(words, ' ') or '--against-saved'
  vim.ui.input({ prompt = ('Tune %s: '):format(proposal.kernel), default = default }, function(typed)
    local client = require('oxide_lsp.server').live_client(context.client_id)
    if typed and vim.trim(typed) ~= '' and client then
      local kernel = { uri = proposal.uri, name = proposal.kernel }
      require('oxide_lsp.commands').tune(client, kernel, vim.split(typed, '%s+', { trimempty = true }))
    end
  end)
end

return M
