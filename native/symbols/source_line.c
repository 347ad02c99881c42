#include "symbols/source_line.h"

#include <elfutils/libdw.h>
#include <stdlib.h>
#include <unistd.h>

#include "regular_file.h"

struct source_lines {
  Elf *elf;
  Dwarf *dwarf;
};

struct source_lines *source_lines_open(const char *path) {
  struct source_lines *lines = calloc(1, sizeof *lines);
  int descriptor = lines ? open_regular(AT_FDCWD, path) : -1;
  if (descriptor >= 0) {
    elf_version(EV_CURRENT);
    lines->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (lines->elf && elf_cntl(lines->elf, ELF_C_FDREAD) == 0)
      lines->dwarf = dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
    close(descriptor);
  }
  if (lines && lines->dwarf) return lines;
  source_lines_close(lines);
  return NULL;
}

void source_lines_close(struct source_lines *lines) {
  if (!lines) return;
  dwarf_end(lines->dwarf);
  elf_end(lines->elf);
  free(lines);
}

int source_line(struct source_lines *lines, uint64_t address, const char **file) {
  Dwarf_Die unit;
  /* clang writes no table of units by address. */
  if (!dwarf_addrdie(lines->dwarf, address, &unit)) {
    Dwarf_CU *cursor = NULL;
    do
      if (dwarf_get_units(lines->dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) != 0) return 0;
    while (dwarf_haspc(&unit, address) <= 0);
  }
  Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
  return *file && dwarf_lineno(row, &line) == 0 ? line : 0;
}
