-- rust-analyzer reports many of the compiler's errors too. Ours are hidden while its copy is shown.

local M = {}

local COMPILERS = { rustc = true, ['cargo-oxide'] = true }
local THEIRS = { rustc = true, ['rust-analyzer'] = true, clippy = true }
local latest = {}

local function is_repeated(ours, others)
  return vim.iter(others):any(function(other)
    return other.severity == ours.severity
      and other.lnum <= ours.range['end'].line
      and ours.range.start.line <= other.end_lnum
      and (other.code == ours.code or ours.code == 'rustc')
  end)
end

local function show(uri)
  local held, buffer = latest[uri], vim.fn.bufnr(vim.uri_to_fname(uri))
  local own = vim.lsp.diagnostic.get_namespace(held.context.client_id)
  local others = vim.tbl_filter(function(one)
    return one.namespace ~= own and THEIRS[one.source]
  end, buffer == -1 and {} or vim.diagnostic.get(buffer))
  local kept = vim.tbl_filter(function(one)
    return not (COMPILERS[one.source] and is_repeated(one, others))
  end, held.params.diagnostics)
  if not vim.deep_equal(kept, held.kept) then
    held.kept = kept
    vim.lsp.diagnostic.on_publish_diagnostics(nil, { uri = uri, diagnostics = kept }, held.context)
  end
end

function M.published(params, context)
  latest[params.uri] = { params = params, context = context }
  show(params.uri)
end

vim.api.nvim_create_autocmd('DiagnosticChanged', {
  group = vim.api.nvim_create_augroup('oxide_lsp.duplicates', {}),
  callback = vim.schedule_wrap(function(event)
    local uri = vim.api.nvim_buf_is_valid(event.buf) and vim.uri_from_bufnr(event.buf)
    if latest[uri] and vim.lsp.get_client_by_id(latest[uri].context.client_id) then
      show(uri)
    end
  end),
})

return M
