-- Show that a window's text is out of date, where that cannot scroll away: in the bar above it, and by dimming it.

local M = {}

local function highlighted(group, text)
  return ('%%#%s#%s%%*'):format(group, (text:gsub('%s+', ' '):gsub('%%', '%%%%')))
end

-- `outdated` is the reason, or nil for text that is current. `note` is anything else for the bar.
function M.show(window, outdated, note)
  local parts = {}
  if outdated then
    table.insert(parts, highlighted('DiagnosticWarn', 'OUT OF DATE: ' .. outdated))
  end
  if note then
    table.insert(parts, highlighted('DiagnosticInfo', note))
  end
  vim.wo[window][0].winbar = #parts > 0 and table.concat(parts, '  ') .. '%<' or ''
  vim.wo[window][0].winhighlight = outdated and 'Normal:Comment,NormalNC:Comment' or ''
end

return M
