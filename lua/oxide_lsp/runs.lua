-- The buffer that shows the last run.

local M = {}

local NAME = 'oxide-lsp://run'
local BARS = { '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█' }
local WIDTH, NAN, UNWRITTEN = 64, 1, 2

-- One character for each share of a 1-D output: a bar, `!` for a NaN, or `·` if a part was not written.
local function sparkline(plot)
  local numbers = vim.iter(pairs(plot.high)):map(function(at, value)
    return type(value) == 'number' and plot.marks[at] ~= UNWRITTEN and value or nil
  end):totable()
  local least, most = math.min(math.huge, unpack(numbers)), math.max(-math.huge, unpack(numbers))
  local cells, each = {}, math.ceil(#plot.marks / WIDTH)
  for first = 1, #plot.marks, each do
    local top, marks = least, 0
    for at = first, math.min(first + each - 1, #plot.marks) do
      top = type(plot.high[at]) == 'number' and math.max(top, plot.high[at]) or top
      marks = bit.bor(marks, plot.marks[at])
    end
    local bar = BARS[most > least and 1 + math.floor((top - least) / (most - least) * (#BARS - 1)) or 1]
    cells[#cells + 1] = bit.band(marks, NAN) > 0 and '!' or marks == UNWRITTEN and '·' or bar
  end
  return table.concat(cells)
end

function M.show(result)
  local lines = {}
  for line in vim.gsplit(result.text, '\n') do
    local plot = result.plots[line:match('^  (%S+) = %[') or '']
    lines[#lines + 1] = line
    lines[#lines + 1] = plot and plot.shape[1] == 1 and plot.shape[2] > 1 and '    ' .. sparkline(plot) or nil
  end
  local buffer = vim.fn.bufadd(NAME)
  vim.bo[buffer].buftype, vim.bo[buffer].swapfile, vim.bo[buffer].modifiable = 'nofile', false, true
  vim.fn.bufload(buffer)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable, vim.bo[buffer].syntax = false, 'oxiderun'
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = buffer, desc = 'Close the result' })
  if vim.fn.bufwinid(buffer) == -1 then
    local window = vim.api.nvim_open_win(buffer, false, { split = 'below', win = -1, height = math.min(#lines, 12) })
    vim.wo[window][0].number = false
  end
end

return M
