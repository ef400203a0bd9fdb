-- The buffer that shows the last profile or sweep, and a profile's figures at the ends of the source lines.

local freshness = require('oxide_lsp.freshness')
local marking = require('oxide_lsp.marking')

local M = {}

local NAME = 'oxide-lsp://measurement'
local NAMESPACE = vim.api.nvim_create_namespace('oxide_lsp.measurements')
local HEIGHT = 16

-- What `freshness` keeps, a `note` for the bar, its `annotations`, and counts of the `edits` and `confirmed_edits` since.
local shown = nil
local heartbeat = assert(vim.uv.new_timer())

local function annotate_sources()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  end
  local is_current = shown and not shown.outdated and shown.confirmed_edits == shown.edits
  for _, annotation in ipairs(is_current and shown.annotations or {}) do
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

-- A result is dropped with its buffer.
local function check()
  shown = vim.fn.bufloaded(NAME) == 1 and shown or nil
  local result = shown
  if result then
    local edits = result.edits
    freshness.confirm(result, function()
      result.confirmed_edits = edits
      show_state()
    end)
  else
    heartbeat:stop()
  end
  show_state()
end

vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI' }, {
  group = vim.api.nvim_create_augroup('oxide_lsp.measurements', {}),
  callback = function(event)
    if shown and vim.bo[event.buf].buftype == '' then
      shown.edits = shown.edits + 1 -- the lines may have moved, so the figures wait for the server's word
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
  shown = vim.tbl_extend('force', more, { id = result.id, client_id = context.client_id, edits = 0, confirmed_edits = 0 })
  shown.outdated = type(result.outdated) == 'string' and result.outdated or nil
  vim.bo[buffer()].modifiable = true
  vim.api.nvim_buf_set_lines(buffer(), 0, -1, false, vim.split(result.text, '\n'))
  vim.bo[buffer()].modifiable = false
  if vim.fn.bufwinid(buffer()) == -1 and (is_new or result.finished) then
    local window = vim.api.nvim_open_win(buffer(), false, { split = 'below', win = -1, height = HEIGHT })
    vim.wo[window][0].number, vim.wo[window][0].wrap = false, false
  end
  heartbeat:start(freshness.HEARTBEAT_MS, freshness.HEARTBEAT_MS, vim.schedule_wrap(check))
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
