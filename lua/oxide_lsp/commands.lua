-- `:Oxide`. doc/oxide-lsp.txt describes it.

local instances = require('oxide_lsp.instances')
local server = require('oxide_lsp.server')

local M = {}

-- The last kernel that starts at or above the cursor, or else the first.
local function under_cursor(kernels)
  local chosen = kernels[1]
  for _, kernel in ipairs(kernels) do
    if kernel.range.start.line < vim.fn.line('.') then
      chosen = kernel
    end
  end
  return chosen
end

-- The current buffer's client and the kernel under the cursor. If either is missing, the user is told.
local function current_kernel()
  local client = server.client()
  if not client then
    return
  end
  local kernel = under_cursor(server.kernels(client))
  if not kernel then
    return server.warn('there is no kernel in this buffer')
  end
  return client, kernel
end

-- The argument of a server command, from the words after the action. A word without `=` goes into `bare_field`.
-- Values stay text, since only the server parses them.
local function target_of(kernel, words, bare_field)
  local target = { uri = kernel.uri, args = vim.empty_dict() }
  for _, word in ipairs(words) do
    local name, value = word:match('^(.-)=(.*)$')
    if not name then
      target[bare_field] = word
    elseif vim.list_contains({ '--grid', '--block', '--shared', '--on' }, name) then
      target[name:sub(3)] = value
    elseif name == '--instance' then
      target.kernel = instances.name(kernel.name, value)
    else
      target.args[name] = value
    end
  end
  if not target.kernel and not target.run then -- a saved run names its own
    target.kernel = kernel.name
  end
  return target
end

local function on_kernel(command, bare_field)
  return function(...)
    local client, kernel = current_kernel()
    if client then
      server.execute(client, command, target_of(kernel, { ... }, bare_field))
    end
  end
end

local function run(...)
  local client, kernel = current_kernel()
  if client then
    require('oxide_lsp.runs').run_as_typed(client, target_of(kernel, { ... }, 'run'))
  end
end

-- With no words, the server proposes what to vary, and the user is asked.
function M.tune(client, kernel, words)
  local sweep, launch_words = require('oxide_lsp.tuning').split(words)
  local target = target_of(kernel, launch_words, 'run')
  target.sweep = #words > 0 and sweep or nil
  server.execute(client, 'oxide.tune', target)
end

local function tune(...)
  local client, kernel = current_kernel()
  if client then
    M.tune(client, kernel, { ... })
  end
end

local function on_buffer(command)
  return function()
    local client = server.client()
    if client then
      server.execute(client, command, { uri = vim.uri_from_bufnr(0) })
    end
  end
end

local function pick_instance(...)
  local client, kernel = current_kernel()
  if not client then
    return
  end
  local typed = table.concat({ ... }, ' ')
  if typed == '' then
    server.execute(client, 'oxide.pickInstance', { uri = kernel.uri, kernel = kernel.name })
  else
    instances.ask_for_action(client, kernel.uri, instances.name(kernel.name, typed))
  end
end

-- A function whose module loads when it is first called.
local function lazily(module, name)
  return function(...)
    require('oxide_lsp.' .. module)[name](...)
  end
end

local ACTIONS = {
  run = run,
  stop = lazily('runs', 'stop'),
  values = lazily('runs', 'show_values'),
  outputs = lazily('runs', 'save_outputs'),
  debug = on_kernel('oxide.debug', 'run'),
  sanitize = on_kernel('oxide.sanitize', 'run'),
  profile = on_kernel('oxide.profile', 'run'),
  tune = tune,
  prove = on_kernel('oxide.prove', 'run'),
  cost = on_kernel('oxide.showCost', 'run'),
  save = on_kernel('oxide.saveRun', 'name'),
  ptx = on_kernel('oxide.showPtx', 'arch'),
  sass = on_kernel('oxide.showSass', 'arch'),
  instance = pick_instance,
  features = on_buffer('oxide.chooseFeatures'),
  fetch = on_buffer('oxide.fetch'),
  diff = lazily('listings', 'diff_with_saved'),
  thread = lazily('debugging', 'switch_thread'),
  across = lazily('debugging', 'across_threads'),
  watch = lazily('debugging', 'watch'),
  install = lazily('install', 'install'),
}

function M.complete(start)
  return vim.fn.sort(vim.tbl_filter(function(name)
    return vim.startswith(name, start)
  end, vim.tbl_keys(ACTIONS)))
end

function M.execute(words)
  local action = ACTIONS[words[1]]
  if not action then
    return server.warn('give one of: ' .. table.concat(M.complete(''), ', '))
  end
  action(unpack(words, 2))
end

return M
