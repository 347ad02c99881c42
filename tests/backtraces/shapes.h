/* Functions that host.c runs as if they had been generated. */
#pragma once

typedef long shape_function(long (*callee)(long), long number);

struct shape {
  const char *name;
  shape_function *code;
};
