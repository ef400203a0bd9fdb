-- The buffer that shows the last profile or sweep, and a profile's figures at the ends of the source lines.

local marking = require('oxide_lsp.marking')
local server = require('oxide_lsp.server')

local M = {}

local NAME = 'oxide-lsp://measurement'
local NAMESPACE = vim.api.nvim_create_namespace('oxide_lsp.measurements')
local HEIGHT = 16
local HEARTBEAT_MS = 1000
local PATIENCE_MS = 5000
local NO_SERVER = 'the server has stopped, so it cannot tell what has changed since this run'
local NO_ANSWER = 'the server has not yet said whether anything has changed since this run'

local shown = nil -- its `id` and `client_id`, why it is `outdated`, a `note`, its `annotations`, and when it was `asked`
local heartbeat = assert(vim.uv.new_timer())

local function annotate_sources()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  end
  local annotations = shown and not shown.outdated and not shown.asked_after_edit and shown.annotations or {}
  for _, annotation in ipairs(annotations) do
    local buffer = vim.uri_to_bufnr(annotation.uri)
    if vim.api.nvim_buf_is_loaded(buffer) and annotation.line < vim.api.nvim_buf_line_count(buffer) then
      local text = { { annotation.brief, 'LspInlayHint' } }
      vim.api.nvim_buf_set_extmark(buffer, NAMESPACE, annotation.line, 0, { virt_text = text })
    end
  end
end

local function show_state()
  for _, window in ipairs(vim.fn.win_findbuf(vim.fn.bufnr(NAME))) do
    marking.show(window, shown and shown.outdated, shown and shown.note)
  end
  annotate_sources()
end

-- The result is marked unless a live server says that it holds. It is dropped with its buffer.
local function check()
  local result = vim.fn.bufloaded(NAME) == 1 and shown or nil
  local client = result and server.live_client(result.client_id)
  shown = result
  if not result then
    heartbeat:stop()
  elseif not client then
    result.outdated, result.note = NO_SERVER, nil
  elseif not result.asked then
    result.asked = vim.uv.now()
    local is_after_edit = result.asked_after_edit
    client:request('oxide/runState', { id = result.id }, function(failure, answer)
      result.asked = nil
      result.asked_after_edit = result.asked_after_edit and not is_after_edit
      result.outdated = failure and NO_ANSWER or type(answer.outdated) == 'string' and answer.outdated or nil
      show_state()
    end)
  elseif vim.uv.now() - result.asked > PATIENCE_MS then
    result.outdated = result.outdated or NO_ANSWER
  end
  show_state()
end

vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI' }, {
  group = vim.api.nvim_create_augroup('oxide_lsp.measurements', {}),
  callback = function(event)
    if shown and vim.bo[event.buf].buftype == '' then
      shown.asked_after_edit = true -- the lines may have moved, so the figures wait for the server's word
      check()
    end
  end,
})

local function buffer()
  local number = vim.fn.bufadd(NAME)
  if not vim.api.nvim_buf_is_loaded(number) then
    vim.bo[number].buftype, vim.bo[number].swapfile = 'nofile', false
    vim.fn.bufload(number)
    vim.keymap.set('n', 'q', '<Cmd>bunload<CR>', { buffer = number, desc = 'Close the result' })
    vim.api.nvim_create_autocmd('BufWinEnter', { buffer = number, callback = show_state })
  end
  return number
end

local function show(result, context, more)
  local is_new = not shown or shown.id ~= result.id
  shown = vim.tbl_extend('force', more, { id = result.id, client_id = context.client_id })
  shown.outdated = type(result.outdated) == 'string' and result.outdated or nil
  vim.bo[buffer()].modifiable = true
  vim.api.nvim_buf_set_lines(buffer(), 0, -1, false, vim.split(result.text, '\n'))
  vim.bo[buffer()].modifiable = false
  if vim.fn.bufwinid(buffer()) == -1 and (is_new or result.finished) then
    local window = vim.api.nvim_open_win(buffer(), false, { split = 'below', win = -1, height = HEIGHT })
    vim.wo[window][0].number, vim.wo[window][0].wrap = false, false
  end
  heartbeat:start(HEARTBEAT_MS, HEARTBEAT_MS, vim.schedule_wrap(check))
  show_state()
end

-- Handles `oxide/profileResult`.
function M.show_profile(profile, context)
  show(profile, context, { annotations = profile.annotations })
end

-- Handles `oxide/tuningResult`, which comes after each variant.
function M.show_sweep(sweep, context)
  local progress = ('tuning: %d of %d (:Oxide stop)'):format(#sweep.variants, sweep.planned)
  show(sweep, context, { note = not sweep.finished and progress or nil })
end

return M
