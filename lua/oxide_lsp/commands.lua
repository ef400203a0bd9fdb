-- `:Oxide`. doc/oxide-lsp.txt describes it.

local M = {}

local function warn(message)
  vim.notify('oxide-lsp: ' .. message, vim.log.levels.WARN)
end

-- The command for the last kernel that starts at or above the cursor, or else the file's first.
local function on_kernel(command, first_word)
  return function(...)
    local client, uri = vim.lsp.get_clients({ name = 'oxide_lsp', bufnr = 0 })[1], vim.uri_from_bufnr(0)
    local overview = client and (client:request_sync('oxide/overview', { uri = uri }, 10000) or {}).result
    local target, words = { uri = uri, args = vim.empty_dict() }, { ... }
    for _, kernel in ipairs(overview and overview.kernels or {}) do
      if kernel.uri == uri and (not target.kernel or kernel.range.start.line < vim.fn.line('.')) then
        target.kernel = kernel.name
      end
    end
    if not target.kernel then
      return warn('there is no kernel in this buffer')
    end
    for _, word in ipairs(words) do
      local name, value = word:match('^(.-)=(.*)$')
      if not name then
        target[first_word] = word
      elseif name == '--grid' or name == '--block' then
        target[name:sub(3)] = vim.tbl_map(function(part)
          return tonumber(part) or part
        end, vim.split(value, ','))
      elseif name == '--shared' or name == '--on' then
        target[name:sub(3)] = tonumber(value) or value
      else
        target.args[name] = value
      end
    end
    target.kernel = not target.run and target.kernel or nil
    client:exec_cmd({ command = command, title = command, arguments = { target } })
  end
end

local function of(module, name)
  return function(...)
    require('oxide_lsp.' .. module)[name](...)
  end
end

local ACTIONS = {
  run = on_kernel('oxide.run', 'run'),
  debug = on_kernel('oxide.debug', 'run'),
  sanitize = on_kernel('oxide.sanitize', 'run'),
  prove = on_kernel('oxide.prove', 'run'),
  save = on_kernel('oxide.saveRun', 'name'),
  ptx = on_kernel('oxide.showPtx', 'arch'),
  sass = on_kernel('oxide.showSass', 'arch'),
  diff = of('listings', 'diff_with_saved'),
  thread = of('debugging', 'switch_thread'),
  install = of('install', 'install'),
}

function M.complete(start)
  return vim.fn.sort(vim.tbl_filter(function(name)
    return vim.startswith(name, start)
  end, vim.tbl_keys(ACTIONS)))
end

function M.execute(words)
  if not ACTIONS[words[1]] then
    return warn('give one of: ' .. table.concat(M.complete(''), ', '))
  end
  ACTIONS[words[1]](unpack(words, 2))
end

return M
