-- Drives the plugin in a real headless Neovim: FILE FLOW. A failed assertion ends it.

local file, flow = arg[1], arg[2]
local function wait(question)
  assert(vim.wait(90000, question, 20), debug.traceback('timed out', 2))
end
local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n')
end
local function shown(pattern)
  for _, window in ipairs(vim.api.nvim_list_wins()) do
    if text_of(vim.api.nvim_win_get_buf(window)):find(pattern) then
      return vim.api.nvim_win_get_buf(window), window
    end
  end
end
local function go_to(needle)
  assert(vim.fn.search(needle, 'cw') > 0, needle)
  vim.api.nvim_exec_autocmds('CursorMoved', {})
end
local function marked(buffer)
  local marks = vim.api.nvim_buf_get_extmarks(buffer, vim.api.nvim_get_namespaces()['oxide_lsp.listings'], 0, -1, {})
  return table.concat(vim.tbl_map(function(mark)
    return vim.fn.getbufoneline(buffer, mark[2] + 1)
  end, marks), '\n')
end
local function codes(buffer)
  return table.concat(vim.tbl_map(function(one)
    return one.code
  end, vim.diagnostic.get(buffer, { severity = vim.diagnostic.severity.ERROR })), ' ')
end
-- The user's answers to the next lists, as patterns. The last one also answers all after it.
local function choose(...)
  local answers = { ... }
  vim.ui.select = function(items, options, chosen)
    local answer = #answers > 1 and table.remove(answers, 1) or answers[1]
    chosen(vim.iter(items):find(function(item)
      return (options.format_item or tostring)(item):find(answer)
    end))
  end
end
local said = {}
vim.notify = function(message)
  table.insert(said, message)
end
vim.lsp.handlers['window/showMessage'] = function(_, params) -- Neovim 0.11 would only echo it
  vim.notify(params.message)
end
local function has_said(words)
  return table.concat(said, '\n'):find(words, 1, true)
end

local root = vim.fs.root(file, 'Cargo.toml')
local decision = flow == 'untrusted' and 'deny' or 'allow'
if vim.fn.has('nvim-0.12') == 1 then
  assert(vim.secure.trust({ action = decision, path = root }))
else
  vim.cmd.edit(vim.fn.fnameescape(root .. '/Cargo.toml'))
  assert(vim.secure.trust({ action = decision, bufnr = 0 }))
end
choose('Install')
vim.lsp.enable('oxide_lsp')
vim.cmd.edit(vim.fn.fnameescape(file))
local source, home = vim.api.nvim_get_current_buf(), vim.api.nvim_get_current_win()
wait(function()
  return vim.lsp.get_clients({ bufnr = source })[1]
end)

local function lens(title)
  local buffer = vim.api.nvim_win_get_buf(home)
  wait(function()
    local listed = vim.lsp.codelens.get(vim.fn.has('nvim-0.12') == 1 and { bufnr = buffer } or buffer)
    return vim.inspect(listed):find(title)
  end)
end

local function open_tiles()
  vim.cmd('tabedit ' .. vim.fn.fnameescape(root .. '/tiles/src/lib.rs'))
  home = vim.api.nvim_get_current_win()
end

local function pick_instances()
  local prompt
  vim.ui.input = function(options, typed)
    prompt = options.prompt
    typed('3')
  end
  lens('Instance')
  go_to('fn repeat')
  choose('^Instance', 'Show PTX')
  vim.lsp.codelens.run()
  wait(function() return shown('%.entry repeat_3') end)
  assert(prompt:find('repeat<const N: u32>', 1, true), prompt)

  choose('^repeat::<3>.*registers', '^Run')
  vim.cmd('Oxide instance')
  wait(function() return shown('out = %[3333, ') end)
  choose('^Run')
  vim.cmd('Oxide instance <2>')
  wait(function() return shown('out = %[2222, ') end)
  vim.cmd('Oxide save fives --instance=5 --grid=1 --block=2')
  lens('fives')
  vim.cmd('Oxide run fives')
  wait(function() return shown('out = %[5555, 5555') end)
end

local function choose_features()
  lens('"features: default"')
  vim.api.nvim_win_set_cursor(home, { 1, 0 })
  choose('%[ %] wide', '%[x%] default features', 'Apply')
  vim.lsp.codelens.run()
  lens('"features: wide, no default"')
  wait(function() return shown('6666') end) -- the PTX of `repeat::<3>` follows

  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local function settings_become(features)
    wait(function()
      return vim.deep_equal(client.settings['oxide-lsp'].compile, { features = features, default_features = true })
    end)
  end
  choose('%[x%] wide', '%[ %] default features', 'Apply')
  vim.cmd('Oxide features')
  settings_become({ 'default' })
  choose('automatically')
  vim.cmd('Oxide features')
  settings_become({})
  lens('"features: default"')
end

local function fetch()
  lens('Run cargo fetch')
  go_to('fn stamp')
  vim.cmd.normal('w')
  choose('cargo fetch')
  vim.lsp.buf.code_action()
  wait(function() return has_said('running cargo fetch') and has_said('Cargo has fetched') end)
  assert(vim.lsp.status():find('Running cargo fetch'))
  vim.cmd('Oxide ptx')
  wait(function() return shown('%.entry stamp.*4242') end)
end

local function list_launches()
  lens('2 launches')
  choose('^2 launches')
  vim.lsp.codelens.run()
  wait(function() return #vim.fn.getqflist() == 2 end)
  assert(vim.fn.getqflist()[2].text:find('kernel: stamp'))
  vim.api.nvim_set_current_win(home)
end

local function features_from_a_file()
  vim.fn.writefile({ '[compile]', 'features = ["wide"]' }, root .. '/tiles/oxide-lsp.toml')
  vim.cmd('Oxide features')
  wait(function() return shown('features = %["wide"%]') and has_said('overrides the editor') end)
end

local flows = {}

function flows.trusted()
  go_to('cuda_device::device')
  vim.cmd.normal('dd')
  wait(function() return codes(source) == 'disjoint-unrewritten-index' end)
  go_to('index_1d')
  choose('device')
  vim.lsp.buf.code_action()
  wait(function() return codes(source) == '' and text_of(source):find('::device') end)

  lens('registers')
  go_to('halve')
  vim.lsp.buf.hover()
  wait(function() return shown('%.entry halve') end)
  vim.cmd.fclose()
  lens('≈ %d+ µs')
  vim.cmd('Oxide cost input=range:4096 out=zeros:4096')
  wait(function() return shown('halve: ≈ .*sectors per request: 4') end)
  vim.cmd.fclose()
  choose('^PTX')
  vim.lsp.codelens.run()
  wait(function() return shown('// main.rs:%d+: let half') end)
  local listing, split = shown('// main.rs:%d+: let half')
  go_to('let half')
  assert(marked(listing):find('mul.f32') and not marked(listing):find('st.global'), marked(listing))
  vim.api.nvim_set_current_win(split)
  go_to('st.global')
  assert(marked(source):find('get_unchecked_mut') and vim.bo.filetype == 'ptx', marked(source))
  wait(function() return vim.lsp.get_clients({ bufnr = listing })[1] end)
  assert(#vim.lsp.get_clients() == 1)

  vim.api.nvim_set_current_win(home)
  vim.cmd([[%s/\* 0.5/+ 0.5/]])
  wait(function() return text_of(listing):find('add.f32') end)
  vim.cmd.Oxide('diff')
  wait(function() return shown('mul.f32') and vim.wo[split].diff end)
  vim.cmd('Oxide ptx sm_89')
  wait(function() return shown('%.target sm_89') end)

  vim.cmd('Oxide run input=range:8 --block=6 --grid=1')
  wait(function() return shown('out = %[0.5, 1.5, 2.5') and shown('▁▂▃▅▆█··') end)
  vim.cmd('Oxide save eight input=range:8')
  lens('eight')
  vim.cmd('Oxide tune --vary=block=4,8 input=range:8')
  wait(function() return shown('winner by estimate: block=') end)
  vim.cmd.bunload((shown('winner by estimate')))

  vim.cmd('checkhealth oxide_lsp')
  wait(function() return shown('OK Run on the CPU') end)
  -- This needs a GPU, so it is given to the handler directly.
  require('oxide_lsp.debugging').start({ command = { 'echo', "it's $HOME" }, cwd = '/' })
  wait(function() return shown("it's %$HOME") end)
  vim.cmd.stopinsert()

  open_tiles()
  pick_instances()
  choose_features()
  fetch()
  list_launches()
  features_from_a_file()
end

local function is_marked(window, reason)
  return vim.wo[window].winbar:find('OUT OF DATE: ' .. (reason or ''), 1, true)
end

local function edit(command)
  vim.cmd(command)
  vim.api.nvim_exec_autocmds('TextChanged', {})
end

local function signal_the_server(name)
  local pid = vim.iter(vim.api.nvim_get_proc_children(vim.fn.getpid())):find(function(child)
    return assert(io.open('/proc/' .. child .. '/cmdline')):read('*a'):find('serve')
  end)
  vim.uv.kill(pid, name)
end

local function kill_the_server()
  said = {}
  signal_the_server('sigkill')
  wait(function() return has_said('quit') end)
end

local function start_the_server()
  vim.api.nvim_exec_autocmds('FileType', { buffer = source })
  wait(function() return vim.lsp.get_clients({ bufnr = source })[1] end)
end

local function listings_follow_or_are_marked()
  go_to('halve')
  vim.cmd('Oxide ptx')
  wait(function() return shown('mul.f32') end)
  local _, split = shown('mul.f32')
  local function is_current_with(pattern, window)
    wait(function() return text_of(vim.api.nvim_win_get_buf(window)):find(pattern) and not is_marked(window) end)
  end
  is_current_with('mul.f32', split)

  signal_the_server('sigstop')
  edit([[%s/\* 0.5/+ 0.5/]])
  assert(is_marked(split, 'the source has changed'))
  signal_the_server('sigcont')
  is_current_with('add.f32', split)

  edit([[%s/+ 0.5/+ +/]])
  wait(function() return is_marked(split) and not is_marked(split, 'the source has changed') end)
  assert(text_of(vim.api.nvim_win_get_buf(split)):find('add.f32'))
  edit([[%s/+ +/+ 0.5/]])

  is_current_with('add.f32', split)
  vim.cmd.Oxide('diff')
  wait(function() return shown('mul.f32') end)
  local _, saved = shown('mul.f32')
  vim.cmd('silent write')
  is_current_with('add.f32', saved)
  vim.api.nvim_win_close(saved, true)

  kill_the_server()
  assert(is_marked(split, 'the server has stopped'))
  start_the_server()
  edit([[%s/+ 0.5/\/ 0.3/]])
  is_current_with('div.rn.f32', split)
end

local function ask_who_wrote_the_second_value(result)
  local editing = vim.api.nvim_get_current_win()
  vim.cmd('Oxide values out')
  wait(function() return shown('out%[0%.%.%]: 1.0, 2.0') end)
  vim.api.nvim_set_current_win(result)
  go_to([[]: 1.0, \zs2]])
  vim.api.nvim_feedkeys(vim.keycode('<CR>'), 'x', false)
  wait(function() return shown('thread 1 of block 0 wrote') end) -- without nvim-dap, the debugger is in a terminal
  vim.api.nvim_buf_delete((shown('thread 1 of block 0 wrote')), { force = true })
  vim.api.nvim_set_current_win(editing)
end

local function runs_are_marked_remembered_and_stopped()
  go_to('halve')
  vim.cmd('Oxide run input=[3,6] out=zeros:2')
  wait(function() return shown('out = %[10.0, 20.0%]') end)
  local _, result = shown('out = %[')
  edit([[%s/\/ 0.3/\/ 3.0/]])
  wait(function() return is_marked(result, 'main.rs has changed') end)
  local run = { title = 'Run', command = 'oxide.run', arguments = { { uri = vim.uri_from_bufnr(0), kernel = 'halve' } } }
  vim.lsp.get_clients({ bufnr = source })[1]:exec_cmd(run, { bufnr = source }) -- as its lens does
  wait(function() return shown('out = %[1.0, 2.0%]') and not is_marked(result) end)
  ask_who_wrote_the_second_value(result)

  edit([[%s/let half/while unsafe { input.as_ptr().read_volatile() } > 0.0 {} let half/]])
  go_to('halve')
  vim.cmd('Oxide run input=[1] out=zeros:1')
  wait(function() return vim.wo[result].winbar:find('running on the emulator') end)
  vim.cmd('Oxide stop')
  wait(function() return shown('was stopped') end)
end

local function edits_are_not_lost_unseen()
  local listing, split = shown('%.entry halve')
  kill_the_server()
  edit([[%s/3.0/5.0/]])
  start_the_server()
  wait(function() return text_of(listing):find('5%.0') and not is_marked(split) end)
  edit([[%s/5.0/7.0/]])
  wait(function() return is_marked(split, 'the server has stopped') or text_of(listing):find('7%.0') end)
end

function flows.freshness()
  lens('registers')
  listings_follow_or_are_marked()
  runs_are_marked_remembered_and_stopped()
  edits_are_not_lost_unseen()
end

function flows.untrusted()
  go_to('cuda_device::device')
  vim.cmd.normal('dd')
  wait(function() return codes(source) == 'disjoint-unrewritten-index' end)
  lens('no PTX')
  go_to('halve')
  vim.lsp.buf.hover()
  wait(function() return shown('not trusted') end)

  open_tiles()
  lens('no PTX')
  vim.cmd('Oxide fetch')
  wait(function() return has_said('not trusted') end)
end

function flows.beside_rust_analyzer()
  local function sources()
    return vim.tbl_map(function(one)
      return vim.diagnostic.get_namespace(one.namespace).name:match('oxide_lsp') or 'theirs'
    end, vim.tbl_filter(function(one)
      return one.code == 'E0308'
    end, vim.diagnostic.get(source, { severity = vim.diagnostic.severity.ERROR })))
  end
  vim.cmd([[%s/thread::index_1d().get()/"text"/ | %s/#.cuda_device::device.//]])
  wait(function() return vim.deep_equal(sources(), { 'oxide_lsp' }) end)
  local analyzer = vim.lsp.start({ name = 'rust-analyzer', cmd = { 'rust-analyzer' }, root_dir = root })
  wait(function()
    -- Neovim 0.11 pulls diagnostics only after a change, and rust-analyzer has none at first.
    vim.api.nvim_buf_set_lines(source, -1, -1, false, { '' })
    return vim.wait(3000, function() return vim.deep_equal(sources(), { 'theirs' }) end)
  end)
  vim.lsp.buf_detach_client(source, analyzer)
  wait(function() return vim.deep_equal(sources(), { 'oxide_lsp' }) end)
end

flows[flow]()
for _, client in ipairs(vim.lsp.get_clients()) do
  client:stop(true)
end
