-- The PTX split: it follows the source's text and its cursor.

local M = {}

local marks = vim.api.nvim_create_namespace('oxide_lsp.listings')
local known = {}

local function windows()
  return vim.iter(vim.api.nvim_tabpage_list_wins(0)):map(function(window)
    local buffer = vim.api.nvim_win_get_buf(window)
    return window, buffer, vim.api.nvim_buf_get_name(buffer)
  end)
end

local function matching(from, line, to)
  local found = {}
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
  known[file] = { origins = listing.origins, target = listing.target, client = context.client_id }
  if vim.fn.bufloaded(file) == 1 then
    vim.cmd.checktime(vim.fn.bufadd(file))
  end
  follow()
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
  local buffer = vim.fn.bufadd(file)
  vim.bo[buffer].autoread, vim.bo[buffer].swapfile = true, false
  local window = windows():find(function(_, _, name)
    return known[name]
  end) or vim.api.nvim_open_win(buffer, false, { split = 'right' })
  vim.api.nvim_win_set_buf(window, buffer)
  vim.bo[buffer].readonly, vim.bo[buffer].tabstop, vim.wo[window][0].wrap = true, 4, false
  if file:match('%.sass$') then
    vim.bo[buffer].filetype = 'asm'
  end
  if shown.selection then
    vim.api.nvim_win_set_cursor(window, { shown.selection.start.line + 1, 0 })
  end
  follow()
  return { success = true }
end

function M.diff_with_saved()
  local window, _, file = windows():find(function(_, _, name)
    return known[name]
  end)
  local client = window and vim.lsp.get_client_by_id(known[file].client)
  if not client then
    return vim.notify('oxide-lsp: open a kernel with `:Oxide ptx` first', vim.log.levels.WARN)
  end
  local asked = { command = 'oxide.savedPtx', arguments = { known[file].target } }
  client:request('workspace/executeCommand', asked, function(_, answer)
    if answer and answer.ptx then
      local saved = vim.api.nvim_create_buf(false, true)
      vim.api.nvim_buf_set_lines(saved, 0, -1, false, vim.split(answer.ptx, '\n', { trimempty = true }))
      vim.bo[saved].syntax, vim.bo[saved].bufhidden, vim.bo[saved].tabstop = 'ptx', 'wipe', 4
      for _, side in ipairs({ window, vim.api.nvim_open_win(saved, false, { split = 'above', win = window }) }) do
        vim.api.nvim_win_call(side, vim.cmd.diffthis)
      end
    end
  end)
end

vim.api.nvim_create_autocmd({ 'CursorMoved', 'WinEnter' }, {
  group = vim.api.nvim_create_augroup('oxide_lsp.listings', {}),
  callback = follow,
})

return M
