-- The PTX split: it follows the source's text and its cursor, and is marked unless a live server has confirmed it.

local marking = require('oxide_lsp.marking')
local server = require('oxide_lsp.server')

local M = {}

local marks = vim.api.nvim_create_namespace('oxide_lsp.listings')
local known = {}

local function windows()
  return vim.iter(vim.api.nvim_tabpage_list_wins(0)):map(function(window)
    local buffer = vim.api.nvim_win_get_buf(window)
    return window, buffer, vim.api.nvim_buf_get_name(buffer)
  end)
end

local function is_edited(input)
  local buffer = vim.fn.bufnr(vim.uri_to_fname(input.uri))
  if not vim.api.nvim_buf_is_loaded(buffer) then
    return false
  elseif type(input.version) == 'number' then
    return vim.lsp.util.buf_versions[buffer] ~= input.version
  end
  return vim.bo[buffer].modified
end

local function why_outdated(file)
  local listing = known[file]
  if not server.live_client(listing.client) then
    return 'the server has stopped'
  elseif type(listing.out_of_date) == 'string' then
    return listing.out_of_date
  elseif vim.iter(listing.inputs):any(is_edited) then
    return 'the source has changed since this was made'
  end
end

function M.mark_all()
  for file in pairs(known) do
    for _, window in ipairs(vim.fn.win_findbuf(vim.fn.bufnr(file))) do
      marking.show(window, why_outdated(file))
    end
  end
end

local function is_live_split(_, _, name)
  return known[name] and known[name].target.saved ~= true
end

local function matching(from, line, to)
  local found = {}
  if (known[from] and why_outdated(from)) or (known[to] and why_outdated(to)) then
    return found
  end
  for _, origin in ipairs(known[from] and known[from].origins[line + 1] or {}) do
    found[#found + 1] = origin.file == to and origin.line or nil
  end
  for number, chain in ipairs(known[to] and known[to].origins or {}) do
    for _, origin in ipairs(chain) do
      found[#found + 1] = origin.file == from and origin.line == line and number - 1 or nil
    end
  end
  return found
end

local function follow()
  local from, line = vim.api.nvim_buf_get_name(0), vim.fn.line('.') - 1
  for window, buffer, to in windows() do
    local lines = vim.tbl_filter(function(number)
      return number < vim.api.nvim_buf_line_count(buffer)
    end, matching(from, line, to))
    vim.api.nvim_buf_clear_namespace(buffer, marks, 0, -1)
    for _, number in ipairs(lines) do
      vim.api.nvim_buf_set_extmark(buffer, marks, number, 0, { line_hl_group = 'OxideMatch' })
    end
    if lines[1] then
      vim.api.nvim_win_set_cursor(window, { lines[1] + 1, 0 })
    end
  end
end

function M.changed(listing, context)
  local file = vim.uri_to_fname(listing.uri)
  for _, chain in ipairs(listing.origins) do
    for _, origin in ipairs(chain) do
      origin.file = vim.uri_to_fname(origin.uri)
    end
  end
  known[file] = vim.tbl_extend('force', listing, { client = context.client_id })
  if vim.fn.bufloaded(file) == 1 then
    vim.cmd.checktime(vim.fn.bufadd(file))
  end
  M.mark_all()
  follow()
end

-- A new server takes over the splits of a source that the last one has left.
function M.resume(client, source)
  for _, _, file in windows():filter(is_live_split) do
    local listing = known[file]
    if listing.target.uri == vim.uri_from_bufnr(source) and not server.live_client(listing.client) then
      client:request('workspace/executeCommand', { command = 'oxide.showPtx', arguments = { listing.target } })
    end
  end
end

local function buffer_of(file)
  local buffer = vim.fn.bufadd(file)
  vim.bo[buffer].autoread, vim.bo[buffer].swapfile = true, false
  return buffer
end

local function set_up(window, buffer)
  vim.bo[buffer].readonly, vim.bo[buffer].tabstop, vim.wo[window][0].wrap = true, 4, false
  M.mark_all()
end

function M.owner(folder)
  for file, listing in pairs(known) do
    if folder and vim.startswith(file, folder) then
      return listing.client
    end
  end
end

function M.show(shown, context)
  local file = vim.uri_to_fname(shown.uri)
  if not known[file] then
    return vim.lsp.handlers['window/showDocument'](nil, shown, context)
  end
  local buffer = buffer_of(file)
  local window = windows():find(is_live_split) or vim.api.nvim_open_win(buffer, false, { split = 'right' })
  vim.api.nvim_win_set_buf(window, buffer)
  set_up(window, buffer)
  if file:match('%.sass$') then
    vim.bo[buffer].filetype = 'asm'
  end
  if shown.selection then
    vim.api.nvim_win_set_cursor(window, { shown.selection.start.line + 1, 0 })
  end
  follow()
  return { success = true }
end

-- The other side is a listing too, so it follows each save.
function M.diff_with_saved()
  local window, _, file = windows():find(is_live_split)
  local client = window and server.live_client(known[file].client)
  if not client then
    return server.warn('open a kernel with `:Oxide ptx` first')
  end
  local target = vim.tbl_extend('force', known[file].target, { saved = true, quiet = true })
  client:request('workspace/executeCommand', { command = 'oxide.showPtx', arguments = { target } }, function(_, answer)
    if answer and answer.uri then
      local saved = buffer_of(vim.uri_to_fname(answer.uri))
      local above = vim.api.nvim_open_win(saved, false, { split = 'above', win = window })
      set_up(above, saved)
      for _, side in ipairs({ window, above }) do
        vim.api.nvim_win_call(side, vim.cmd.diffthis)
      end
    end
  end)
end

local group = vim.api.nvim_create_augroup('oxide_lsp.listings', {})
vim.api.nvim_create_autocmd({ 'CursorMoved', 'WinEnter' }, { group = group, callback = follow })
vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI', 'BufWinEnter' }, { group = group, callback = M.mark_all })

return M
