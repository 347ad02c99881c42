-- A loop whose trace calls the driver's callee(). The interpreter makes the first few calls.
local ffi = require "ffi"
ffi.cdef "int callee(int);"
jit.opt.start "hotloop=2"

local sum = 0
for i = 1, 20 do
  sum = sum + ffi.C.callee(i)
end
print(sum)
