-- A kernel's estimated time, line by line. The window closes when the cursor moves or the text changes.

local M = {}

-- Handles `oxide/showCost`.
function M.show(cost)
  local closing = { 'CursorMoved', 'CursorMovedI', 'InsertCharPre', 'TextChanged', 'BufHidden' }
  vim.lsp.util.open_floating_preview(vim.split(cost.text, '\n'), '', { border = 'rounded', close_events = closing })
end

return M
