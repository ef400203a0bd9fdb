-- The buffer that shows the last run, and the bar above it, which cannot scroll away.

local marking = require('oxide_lsp.marking')

local M = {}

local NAME = 'oxide-lsp://run'
local BARS = { '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█' }
local WIDTH, NAN, UNWRITTEN, INFINITE = 64, 1, 2, 4
local MAX_HEIGHT = 12

local why_outdated = nil
local progress = nil
local result_height = 0
local shown_output = nil -- the name of the output whose values are listed

local function symbol_of(marks)
  if bit.band(marks, NAN) > 0 then
    return '!'
  elseif bit.band(marks, INFINITE) > 0 then
    return '∞'
  elseif marks == UNWRITTEN then
    return '·'
  end
end

-- One character for each share of a 1-D output: a bar, `!` for a NaN, `∞`, or `·` if a part was not written.
local function sparkline(plot)
  local high = type(plot.above_least) == 'table' and plot.above_least.high or plot.high
  local numbers = vim.iter(pairs(high)):map(function(at, value)
    return type(value) == 'number' and plot.marks[at] ~= UNWRITTEN and value or nil
  end):totable()
  local least, most = math.min(math.huge, unpack(numbers)), math.max(-math.huge, unpack(numbers))
  local cells, each = {}, math.ceil(#plot.marks / WIDTH)
  for first = 1, #plot.marks, each do
    local top, marks = least, 0
    for at = first, math.min(first + each - 1, #plot.marks) do
      top = type(high[at]) == 'number' and math.max(top, high[at]) or top
      marks = bit.bor(marks, plot.marks[at])
    end
    local height = most > least and 1 + math.floor((top - least) / (most - least) * (#BARS - 1)) or 1
    cells[#cells + 1] = symbol_of(marks) or BARS[height]
  end
  return table.concat(cells)
end

local function decorate_windows()
  for _, window in ipairs(vim.fn.win_findbuf(vim.fn.bufnr(NAME))) do
    marking.show(window, why_outdated, progress)
  end
end

-- The output and the flat index of the value under the cursor, or nothing if it is on none.
function M.element_at_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line = vim.api.nvim_get_current_line()
  local first_index, values_start = line:match('%[(%d+)%.%.%]: ()')
  if row <= result_height or not first_index then
    return
  end
  -- The fields of a struct are in parentheses, and their commas do not count.
  local before = line:sub(values_start, column + 1):gsub('%b()', ''):gsub('%(.*', '')
  local _, commas = before:gsub(', ', '')
  return shown_output, tonumber(first_index) + commas
end

local function buffer()
  local number = vim.fn.bufadd(NAME)
  if not vim.api.nvim_buf_is_loaded(number) then
    vim.bo[number].buftype, vim.bo[number].swapfile = 'nofile', false
    vim.fn.bufload(number)
    vim.bo[number].modifiable = false
    vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = number, desc = 'Close the result' })
    local debug_writer = '<Cmd>lua require("oxide_lsp.runs").debug_writer()<CR>'
    vim.keymap.set('n', '<CR>', debug_writer, { buffer = number, desc = 'Which thread wrote this value?' })
    vim.api.nvim_create_autocmd('BufWinEnter', { buffer = number, callback = decorate_windows })
  end
  return number
end

function M.is_loaded()
  return vim.fn.bufloaded(NAME) == 1
end

function M.open()
  if vim.fn.bufwinid(buffer()) == -1 then
    local window = vim.api.nvim_open_win(buffer(), false, { split = 'below', win = -1, height = MAX_HEIGHT })
    vim.wo[window][0].number = false
    decorate_windows()
  end
end

local function set_lines(first, lines)
  vim.bo[buffer()].modifiable = true
  vim.api.nvim_buf_set_lines(buffer(), first, -1, false, lines)
  vim.bo[buffer()].modifiable = false
  M.open()
end

function M.show_result(result)
  local lines = {}
  for line in vim.gsplit(result.text, '\n') do
    local plot = result.plots[line:match('^  (%S+) = %[') or '']
    lines[#lines + 1] = line
    lines[#lines + 1] = plot and plot.shape[1] == 1 and plot.shape[2] > 1 and '    ' .. sparkline(plot) or nil
  end
  result_height = #lines
  set_lines(0, lines)
end

-- A page of an output's values goes below the result, in place of the last one.
function M.show_values(name, page)
  shown_output = name
  local lines = { '' }
  for offset, row in ipairs(page.rows) do
    local cells = vim.tbl_map(function(cell)
      return type(cell) == 'string' and cell or '·'
    end, row)
    local index = (page.row + offset - 1) * page.width + page.column
    lines[#lines + 1] = ('  %s[%d..]: %s'):format(name, index, table.concat(cells, ', '))
  end
  set_lines(result_height, lines)
  vim.api.nvim_win_set_cursor(vim.fn.bufwinid(buffer()), { math.min(result_height + 2, result_height + #lines), 0 })
end

-- `running` has a line for each run in progress, and `outdated` is why the result is out of date, if it is.
function M.show_state(running, outdated)
  why_outdated = outdated
  progress = #running > 0 and table.concat(running, '; ') .. ' (:Oxide stop)' or nil
  if M.is_loaded() then
    local syntax = outdated and '' or 'oxiderun'
    if vim.bo[buffer()].syntax ~= syntax then
      vim.bo[buffer()].syntax = syntax
    end
    decorate_windows()
  end
end

return M
