-- Serves one session: each line on descriptor 3 is [function, arguments], and each on 4 is {output} or {error}.
local api, fn = vim.api, vim.fn

-- What a file holds, or is called, must not run anything.
vim.o.modeline = false
vim.cmd('filetype off')

local function state(extra)
  local cursor = api.nvim_win_get_cursor(0)
  return vim.tbl_extend('force', {
    path = fn.expand('%:.'),
    modified = vim.bo.modified,
    line_count = api.nvim_buf_line_count(0),
    line = cursor[1],
    column = fn.charcol('.'),
  }, extra or {})
end

local function lines(text)
  return text == '' and {} or vim.split((text:gsub('\n$', '')), '\n', { plain = true })
end

local serve = {}

function serve.open(args)
  local buffer = fn.bufadd(fn.getcwd() .. '/' .. args.path)
  vim.bo[buffer].buflisted = true
  api.nvim_set_current_buf(buffer)
  return state()
end

function serve.read(args)
  local read = api.nvim_buf_get_lines(0, (args.first or 1) - 1, args.last or -1, false)
  return state({ text = table.concat(read, '\n') })
end

function serve.edit(args)
  api.nvim_buf_set_lines(0, (args.first or 1) - 1, args.last or -1, true, lines(args.text))
  return state()
end

function serve.search(args)
  local found = {}
  for _, match in ipairs(fn.matchbufline('%', args.pattern, 1, '$')) do
    table.insert(found, { line = match.lnum, text = match.text })
  end
  if found[1] then
    api.nvim_win_set_cursor(0, { found[1].line, fn.match(fn.getline(found[1].line), args.pattern) })
  end
  return { matches = found }
end

function serve.replace(args)
  -- A replacement that begins with \= is code.
  assert(not vim.startswith(args.replacement, '\\='), 'the replacement may not be an expression')
  for i, line in ipairs(api.nvim_buf_get_lines(0, 0, -1, true)) do
    local replaced = fn.substitute(line, args.pattern, args.replacement, 'g')
    if replaced ~= line then
      fn.setline(i, replaced)
    end
  end
  return state()
end

function serve.undo(args)
  vim.cmd(args.redo and 'silent redo' or 'silent undo')
  return state()
end

function serve.save()
  vim.cmd('silent write ++p')
  return state()
end

function serve.list()
  local buffers = {}
  for _, buffer in ipairs(fn.getbufinfo({ buflisted = 1 })) do
    if buffer.name ~= '' then
      table.insert(buffers, { path = fn.fnamemodify(buffer.name, ':.'), modified = buffer.changed == 1 })
    end
  end
  return { buffers = buffers }
end

function serve.close(args)
  vim.cmd(args.discard and 'bwipeout!' or 'bwipeout')
  return state()
end

function serve.keys(args)
  vim.v.errmsg = ''
  api.nvim_feedkeys(vim.keycode(args.keys), 'tx', false)
  assert(vim.v.errmsg == '', vim.v.errmsg)
  return state()
end

function serve.ex(args)
  return state({ text = api.nvim_exec2(args.command, { output = true }).output })
end

local replies = assert(io.open('/dev/fd/4', 'w'))
for line in io.lines('/dev/fd/3') do
  local name, args = unpack(vim.json.decode(line))
  local ok, result = pcall(serve[name], args)
  -- Setting this ends the undo step, so that each call is one.
  vim.go.undolevels = vim.go.undolevels
  replies:write(vim.json.encode(ok and { output = result } or { error = (tostring(result):gsub('^.-%.lua:%d+: ', '')) }), '\n')
  replies:flush()
end
