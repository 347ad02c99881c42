/* Usage: luajit SCRIPT [NUMBER]
 * Runs a Lua script, then logs each trace. The script can reach callee() through the FFI. */
#include "driver.h"
#include <lauxlib.h>
#include <lualib.h>

static const char each_trace[] = "local util, log = require 'jit.util', ...\n"
                                 "for trace = 1, 1000 do\n"
                                 "  local code, address = util.tracemc(trace)\n"
                                 "  if code then log(address, #code) end\n"
                                 "end";

static int log_trace(lua_State *lua) {
  code_ready((void *)lua_tointeger(lua, 1), lua_tointeger(lua, 2));
  return 0;
}

static void check(lua_State *lua, int status) {
  if (!status) return;
  fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  exit(1);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  warm_up();
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);

  check(lua, luaL_loadfile(lua, argv[1]));
  lua_pushinteger(lua, argc > 2 ? strtol(argv[2], NULL, 10) : 1);
  check(lua, lua_pcall(lua, 1, 0, 0));

  check(lua, luaL_dostring(lua, "jit.off()"));
  check(lua, luaL_loadstring(lua, each_trace));
  lua_pushcfunction(lua, log_trace);
  check(lua, lua_pcall(lua, 1, 0, 0));
  idle_and_finish();
  return 0;
}
