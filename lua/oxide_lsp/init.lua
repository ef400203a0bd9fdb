-- What Neovim does with the server's answers.

local M = {}

local results

function M.show_run(result)
  if not (results and vim.api.nvim_buf_is_valid(results)) then
    results = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_name(results, 'oxide-lsp://runs')
  end
  vim.api.nvim_buf_set_lines(results, 0, -1, false, vim.split(result.text, '\n'))
  if vim.fn.bufwinid(results) == -1 then
    vim.api.nvim_open_win(results, false, { split = 'below', win = -1, height = 10 })
  end
end

function M.make_room(uri)
  if uri:match('%.ptx$') or uri:match('%.sass$') then
    local buffer = vim.uri_to_bufnr(uri)
    vim.bo[buffer].autoread = true
    if vim.fn.bufwinid(buffer) == -1 then
      vim.api.nvim_open_win(buffer, true, { split = 'right' })
    end
  end
end

function M.reload(uri)
  local buffer = vim.fn.bufnr(vim.uri_to_fname(uri))
  if buffer ~= -1 then
    vim.cmd.checktime(buffer)
  end
end

function M.start_debugger(session)
  vim.api.nvim_open_win(vim.api.nvim_create_buf(true, true), true, { split = 'below', win = -1 })
  vim.fn.jobstart(session.command, { term = true, cwd = session.cwd })
  vim.cmd.startinsert()
end

function M.keep_lenses_fresh(buffer)
  if vim.lsp.codelens.enable then -- from Neovim 0.12, it refreshes them itself
    vim.lsp.codelens.enable(true, { bufnr = buffer })
    return
  end
  local function refresh()
    vim.lsp.codelens.refresh({ bufnr = buffer })
  end
  local group = vim.api.nvim_create_augroup('oxide_lsp.' .. buffer, {})
  vim.api.nvim_create_autocmd({ 'TextChanged', 'InsertLeave' }, { group = group, buffer = buffer, callback = refresh })
  refresh()
end

return M
