-- One loop with a branch that is taken often enough to get a side trace, which LuaJIT links by
-- patching the loop's exit. The argument repeats the arithmetic, for a longer trace.
local step = [[
    hash = bit.bxor(bit.rol(hash, 5), 0x1234567)
    cells[i % 8 + 1] = cells[i % 8 + 1] + i * 0.5
    hash = bit.band(hash + i, 0xffffff)
]]
local source = [[
  local bit, cells, hash, rare = bit, {1, 2, 3, 4, 5, 6, 7, 8}, 1, 0
  for i = 1, 150 do
]] .. step:rep(...) .. [[
    if i > 100 then rare = rare + hash end
  end
  return rare
]]
print(assert(loadstring(source, "@loop"))())
