-- Runs: starting and stopping them, and knowing whether the result that is shown still holds.

local buffer = require('oxide_lsp.run_buffer')
local freshness = require('oxide_lsp.freshness')
local server = require('oxide_lsp.server')

local M = {}

local typed_targets = {} -- what `:Oxide run` was last given, for each kernel and saved run
local latest_jobs = {} -- the job of the last run of each
local in_progress = {} -- by job: its `client_id`, and its `text` for the bar
local shown = nil -- the `id`, `target` and `client_id` of the result, why it is `outdated`, and when the server was `asked`
local job_count = 0
local heartbeat = assert(vim.uv.new_timer())

local function key_of(target)
  local function text(field)
    return type(field) == 'string' and field or ''
  end
  return table.concat({ vim.uri_to_fname(target.uri), text(target.kernel), text(target.run) }, '\n')
end

local function show_state()
  local running = {}
  for _, job in vim.spairs(in_progress) do
    table.insert(running, job.text)
  end
  buffer.show_state(running, shown and shown.outdated)
end

local function check()
  for name, job in pairs(in_progress) do
    in_progress[name] = server.live_client(job.client_id) and job or nil
  end
  shown = buffer.is_loaded() and shown or nil
  if shown then
    freshness.confirm(shown, show_state)
  elseif next(in_progress) == nil then
    heartbeat:stop()
  end
  show_state()
end

local function keep_checking()
  heartbeat:start(freshness.HEARTBEAT_MS, freshness.HEARTBEAT_MS, vim.schedule_wrap(check))
  show_state()
end

vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI' }, {
  group = vim.api.nvim_create_augroup('oxide_lsp.runs', {}),
  callback = check,
})

local function send(client, command, target, handler)
  client:request('workspace/executeCommand', { command = command, arguments = { target } }, handler)
end

-- It takes the place of the same kernel's run, if that is still in progress.
local function start(client, target)
  local earlier = latest_jobs[key_of(target)]
  if in_progress[earlier] then
    send(client, 'oxide.stop', { uri = target.uri, job = earlier })
  end
  job_count = job_count + 1
  local job = tostring(job_count)
  latest_jobs[key_of(target)] = job
  send(client, 'oxide.run', vim.tbl_extend('force', target, { job = job }))
end

function M.run_as_typed(client, target)
  typed_targets[key_of(target)] = target
  start(client, target)
end

-- Runs `oxide.run` for a lens. The case of a finding has a launch of its own.
function M.run_again(command, context)
  local target = command.arguments[1]
  local typed = not target.args and typed_targets[key_of(target)]
  start(vim.lsp.get_client_by_id(context.client_id), typed or target)
end

function M.stop()
  if next(in_progress) == nil then
    return server.warn('nothing is running')
  end
  for _, job in pairs(in_progress) do
    local client = server.live_client(job.client_id)
    if client then
      send(client, 'oxide.stop', { uri = job.uri })
    end
  end
end

-- Handles `oxide/runProgress`.
function M.progress(progress, context)
  local is_run = type(progress.job) == 'string'
  local name = is_run and progress.job or progress.title
  if type(progress.step) ~= 'string' then
    in_progress[name] = nil
    return show_state()
  end
  if is_run and not in_progress[name] then
    buffer.open()
  end
  in_progress[name] = { client_id = context.client_id, uri = progress.uri, text = progress.title .. ': ' .. progress.step }
  keep_checking()
end

-- Handles `oxide/runResult`.
function M.show(result, context)
  local job = result.target.job
  if type(job) == 'string' and job ~= latest_jobs[key_of(result.target)] then
    return
  end
  shown = { id = result.id, target = result.target, client_id = context.client_id }
  shown.outdated = type(result.outdated) == 'string' and result.outdated or nil
  buffer.show_result(result)
  keep_checking()
end

-- Sends a command about the result that is shown. The server tells the user of any error.
local function send_about_result(command, target, on_answer)
  local result = shown
  local client = result and server.live_client(result.client_id)
  if not client then
    return server.warn('there is no result whose outputs the server has; run a kernel first')
  end
  send(client, command, vim.tbl_extend('force', target, { uri = result.target.uri, result = result.id }), function(_, answer)
    if on_answer and answer and not answer.error and shown == result then
      on_answer(answer)
    end
  end)
end

function M.show_values(name, ...)
  local index = ... and table.concat({ ... }, ' ') or '0'
  send_about_result('oxide.values', { name = name, index = index }, function(page)
    buffer.show_values(name, page)
  end)
end

-- Opens the debugger at the last store to the value under the cursor.
function M.debug_writer()
  local name, index = buffer.element_at_cursor()
  if not (name and shown) then
    return server.warn('list values with `:Oxide values OUTPUT`, and put the cursor on one')
  end
  local target = { last_store = { buffer = name, index = index } }
  for _, field in ipairs({ 'kernel', 'run', 'grid', 'block', 'shared', 'args' }) do
    target[field] = shown.target[field]
  end
  send_about_result('oxide.debug', target)
end

function M.save_outputs(...)
  if not ... then
    return server.warn('give a folder: `:Oxide outputs FOLDER`')
  end
  send_about_result('oxide.saveOutputs', { out = vim.fn.fnamemodify(table.concat({ ... }, ' '), ':p') })
end

return M
