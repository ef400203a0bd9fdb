-- One expression in all the threads of a block, as a table that is also a heat map. It follows nvim-dap.

local M = {}

local NAMESPACE = vim.api.nvim_create_namespace('oxide_lsp.across_threads')
local HEAT_COLOURS = { '#1b2a41', '#1f3a5f', '#234b7d', '#265c9b', '#2a6db9', '#3f86d0', '#68a3de', '#97c1eb' }
local LIGHT_COLOURS_FROM = 6
local MARKS = { here = '-', elsewhere = '·', exited = 'x' }

local buffer, expression
local cells_by_line = {} -- each with the byte at which it ends

local function define_highlights()
  for level, colour in ipairs(HEAT_COLOURS) do
    local text = level >= LIGHT_COLOURS_FROM and '#000000' or '#ffffff'
    vim.api.nvim_set_hl(0, 'OxideHeat' .. level, { bg = colour, fg = text, ctermbg = 232 + 2 * level, default = true })
  end
end

local function given(value)
  return value ~= vim.NIL and value or nil
end

local function text_of(cell)
  local value = given(cell.value)
  if not value then
    return MARKS[cell.path]
  end
  return cell.path == 'here' and value or '(' .. value .. ')'
end

local function highlight_of(cell)
  if cell.path ~= 'here' then
    return 'Comment'
  end
  local heat = given(cell.heat)
  return heat and 'OxideHeat' .. (1 + math.floor(heat * (#HEAT_COLOURS - 1) + 0.5)) or 'Normal'
end

local function padded(text, width)
  return (' '):rep(width - vim.fn.strdisplaywidth(text)) .. text
end

local function set_lines(first, last, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, first, last, false, lines)
  vim.bo[buffer].modifiable = false
end

local function draw(answer)
  local label_width, width = 0, 3
  for _, row in ipairs(answer.rows) do
    label_width = math.max(label_width, #row.label)
    for _, cell in ipairs(row.cells) do
      width = math.max(width, vim.fn.strdisplaywidth(text_of(cell)) + 1)
    end
  end
  local heading = padded('', label_width)
  for column = 1, #answer.rows[1].cells do
    heading = heading .. padded(tostring(column - 1), width)
  end

  local lines, marks = { answer.title, heading }, {}
  cells_by_line = {}
  for _, row in ipairs(answer.rows) do
    local line, cells = padded(row.label, label_width), {}
    for _, cell in ipairs(row.cells) do
      local start = #line
      line = line .. padded(text_of(cell), width)
      table.insert(marks, { #lines, start, #line, highlight_of(cell) })
      if cell.is_focus then
        table.insert(marks, { #lines, start, #line, 'Underlined' })
      end
      table.insert(cells, { thread = cell.thread, stop = #line })
    end
    table.insert(lines, line)
    cells_by_line[#lines] = cells
  end
  table.insert(lines, table.concat(answer.paths, '; ') .. '. <CR> switches to a thread.')
  vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  set_lines(0, -1, lines)
  for _, mark in ipairs(marks) do
    local line, start, stop, group = unpack(mark)
    vim.api.nvim_buf_set_extmark(buffer, NAMESPACE, line, start, { end_col = stop, hl_group = group })
  end
end

local function is_open()
  return buffer and vim.api.nvim_buf_is_valid(buffer)
end

-- The last table stays, with the reason in place of its title.
local function outdate(reason)
  if is_open() then
    set_lines(0, 1, { ('%s is out of date: %s'):format(expression, (reason:gsub('\n', ' '))) })
  end
end

local function refresh(session)
  if not (is_open() and session.current_frame) then
    return
  end
  local request = { expression = expression, frameId = session.current_frame.id }
  session:request('oxide/acrossThreads', request, function(failure, answer)
    if failure then
      outdate(tostring(failure))
    elseif is_open() then
      draw(answer)
    end
  end)
end

local function follow(listeners)
  local key = 'oxide_lsp.across_threads'
  listeners.after.scopes[key] = refresh -- nvim-dap asks for those whenever it shows another frame
  for _, name in ipairs({ 'continue', 'next', 'stepIn', 'stepOut', 'stepBack', 'reverseContinue', 'event_continued' }) do
    listeners.before[name][key] = function()
      outdate('the kernel is running')
    end
  end
  for _, name in ipairs({ 'event_terminated', 'disconnect' }) do
    listeners.before[name][key] = function()
      outdate('the session has ended')
    end
  end
end

local function switch_to_cursor()
  for _, cell in ipairs(cells_by_line[vim.fn.line('.')] or {}) do
    if vim.fn.col('.') <= cell.stop then
      vim.cmd.wincmd('p')
      local block, thread = table.concat(cell.thread.block, ','), table.concat(cell.thread.thread, ',')
      return require('oxide_lsp.debugging').switch_thread(block, thread)
    end
  end
end

function M.show(session, text)
  expression = text
  if not is_open() then
    buffer = vim.api.nvim_create_buf(false, true)
    vim.bo[buffer].bufhidden = 'wipe'
    vim.api.nvim_buf_set_name(buffer, 'oxide://threads')
    local window = vim.api.nvim_open_win(buffer, false, { split = 'below', win = -1 })
    vim.wo[window].wrap = false
    vim.keymap.set('n', '<CR>', switch_to_cursor, { buffer = buffer })
  end
  set_lines(0, -1, { text })
  define_highlights()
  follow(require('dap').listeners)
  refresh(session)
end

return M
