-- The server asks before it compiles, and `vim.secure` keeps the answer.

local M = {}

function M.ask(params)
  local folder = vim.uri_to_fname(params.uri)
  -- Before 0.12 only a file can be trusted, so the manifest stands for its folder.
  local manifest = vim.fs.joinpath(folder, 'Cargo.toml')
  local file = vim.uv.fs_stat(manifest) and manifest or vim.api.nvim_buf_get_name(0)
  local worked, answer = pcall(vim.secure.read, vim.fn.has('nvim-0.12') == 1 and folder or file)
  return worked and not not answer
end

return M
