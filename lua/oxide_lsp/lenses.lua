-- Lenses refresh by themselves.

local M = {}

local is_built_in = vim.lsp.codelens.enable ~= nil -- from Neovim 0.12

function M.keep_fresh(buffer)
  if is_built_in then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  else
    vim.lsp.codelens.refresh({ bufnr = buffer })
  end
end

-- Neovim 0.12 ignores the server's request to refresh once a buffer has been edited. Starting its lenses
-- again makes them blink, so that is done only if they are out of date.
local function renew(client, buffer)
  local document = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
  client:request('textDocument/codeLens', document, function(_, lenses)
    local function titles(list)
      return vim.fn.sort(vim.tbl_map(function(one)
        return (one.lens or one).command.title
      end, list))
    end
    local is_on = lenses and vim.api.nvim_buf_is_loaded(buffer) and vim.lsp.codelens.is_enabled({ bufnr = buffer })
    if is_on and not vim.deep_equal(titles(lenses), titles(vim.lsp.codelens.get({ bufnr = buffer, client_id = client.id }))) then
      vim.lsp.codelens.enable(false, { bufnr = buffer })
      vim.lsp.codelens.enable(true, { bufnr = buffer })
    end
  end, buffer)
end

-- The server asks for this after each edit, once it has the new figures.
function M.refresh(_, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for buffer in pairs(client.attached_buffers) do
    if is_built_in then
      renew(client, buffer)
    else
      M.keep_fresh(buffer)
    end
  end
  return vim.NIL
end

return M
