-- A kernel's launches, in the quickfix list.

local M = {}

-- Handles `oxide/showLaunches`.
function M.show(launches, context)
  local encoding = vim.lsp.get_client_by_id(context.client_id).offset_encoding
  vim.fn.setqflist({}, ' ', { title = 'Launches', items = vim.lsp.util.locations_to_items(launches.locations, encoding) })
  vim.cmd('botright copen')
end

return M
