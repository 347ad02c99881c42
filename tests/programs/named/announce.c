/* The feeds. Files go in $NAMED_DIRECTORY or /tmp, or to $NAMED_FILE.
 *
 *   none      says nothing
 *   write     a perf map, a write() to a line
 *   stdio     a perf map through fprintf, never flushed
 *   reopen    a perf map, opened and closed for each line
 *   syscall   a perf map, written round libc
 *   jitdump   through fwrite, never flushed
 *   lines     a jitdump with a line table before each function, written a field at a time
 *   gdb       the GDB JIT interface
 */
#include "named.h"

#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *kind;
static char path[4096];
static FILE *file;

static int is(const char *name) {
  return strcmp(kind, name) == 0 || (strcmp(kind, "lines") == 0 && strcmp(name, "jitdump") == 0);
}

/* The GDB JIT interface. */

struct entry {
  struct entry *next, *previous;
  const void *symfile;
  uint64_t size;
  ElfW(Ehdr) header;
  ElfW(Shdr) sections[4];
  ElfW(Sym) symbols[2];
  char strings[];
};

struct {
  uint32_t version, action;
  struct entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

__attribute__((noinline)) void __jit_debug_register_code(void) {
  __asm__ volatile("" ::: "memory");
}

static void tell_gdb(struct entry *entry, uint32_t action) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.relevant = entry;
  __jit_debug_register_code();
}

static void add_symfile(const char *name, const void *code, size_t size) {
  extern const ElfW(Ehdr) __ehdr_start;
  static const char names[] = "\0.text\0.symtab\0.strtab";
#define AT(field) (offsetof(struct entry, field) - offsetof(struct entry, header))
  size_t strings = sizeof names + strlen(name) + 1;
  struct entry *entry = calloc(1, sizeof *entry + strings);
  *entry = (struct entry){
      __jit_debug_descriptor.first,
      NULL,
      &entry->header,
      AT(strings) + strings,
      __ehdr_start,
      .sections[1] = {1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, (uintptr_t)code, .sh_size = size},
      .sections[2] = {7, SHT_SYMTAB, 0, 0, AT(symbols), sizeof entry->symbols, 3, 1, 1,
                      sizeof(ElfW(Sym))},
      .sections[3] = {15, SHT_STRTAB, .sh_offset = AT(strings), .sh_size = strings},
      .symbols[1] = {.st_name = sizeof names,
                     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                     .st_shndx = 1,
                     .st_size = size}};
  entry->header.e_type = ET_REL;
  entry->header.e_entry = entry->header.e_phoff = entry->header.e_phnum = 0;
  entry->header.e_shoff = AT(sections);
  entry->header.e_shnum = 4;
  entry->header.e_shstrndx = 3;
  memcpy(entry->strings, names, sizeof names);
  memcpy(entry->strings + sizeof names, name, strings - sizeof names);
  if (entry->next) entry->next->previous = entry;
  __jit_debug_descriptor.first = entry;
  tell_gdb(entry, 1);
}

void announce_free(const void *code) {
  struct entry **link = &__jit_debug_descriptor.first;
  while (*link && (*link)->sections[1].sh_addr != (uintptr_t)code) link = &(*link)->next;
  struct entry *entry = *link;
  if (!entry) return;
  *link = entry->next;
  if (entry->next) entry->next->previous = entry->previous;
  tell_gdb(entry, 2);
  free(entry);
}

/* jitdump. Every record that is written here starts in the same way. */

static void dump(uint32_t id, const uint64_t *fields, size_t count, size_t more) {
  uint32_t head[] = {id, 24 + 8 * count + more, 0, 0, getpid(), getpid()};
  fwrite(head, sizeof head, 1, file);
  fwrite(fields, 8, count, file);
}

static void dump_lines(const void *code) {
  static uint64_t count;
  count = (count + 37) % 300; /* Some end in the same bufferful as they begin, and some do not. */
  dump(2, &count, 1, count * 18);
  for (uint64_t i = 0; i < count; i++) {
    fwrite((uint64_t[]){(uintptr_t)code, i + 1}, 16, 1, file);
    fputc('f', file);
    fputc(0, file);
  }
}

void feed_open(const char *wanted) {
  kind = wanted;
  if (is("none") || is("gdb")) return;
  const char *directory = getenv("NAMED_DIRECTORY"), *named = getenv("NAMED_FILE");
  snprintf(path, sizeof path, is("jitdump") ? "%s/jit-%d.dump" : "%s/perf-%d.map",
           directory ? directory : "/tmp", getpid());
  if (named) snprintf(path, sizeof path, "%s", named);
  if (!(file = fopen(path, "w"))) abort();
  if (is("reopen")) fclose(file);
  uint32_t header[10] = {0x4A695444, 1, sizeof header, 0, 0, getpid()};
  if (is("jitdump")) fwrite(header, sizeof header, 1, file);
}

void announce_raw(const char *text) {
  if (is("reopen") && !(file = fopen(path, "a"))) abort();
  if (is("write") && write(fileno(file), text, strlen(text)) < 0) abort();
  if (is("syscall")) syscall(SYS_write, fileno(file), text, strlen(text));
  if (is("stdio") || is("reopen")) fprintf(file, "%.*s", (int)strlen(text), text);
  if (is("reopen")) fclose(file);
}

void announce(const char *name, const void *code, size_t size) {
  char line[4096];
  snprintf(line, sizeof line, "%" PRIxPTR " %zx %s\n", (uintptr_t)code, size, name);
  announce_raw(line);
  if (is("gdb")) add_symfile(name, code, size);
  if (is("lines")) dump_lines(code);
  if (is("jitdump")) {
    dump(0, (uint64_t[]){(uintptr_t)code, (uintptr_t)code, size, 0}, 4, strlen(name) + 1 + size);
    fwrite(name, strlen(name) + 1, 1, file);
    fwrite(code, size, 1, file);
  }
}

void announce_move(const char *name, const void *from, const void *to, size_t size) {
  announce_free(from);
  if (is("jitdump"))
    dump(1, (uint64_t[]){(uintptr_t)to, (uintptr_t)from, (uintptr_t)to, size, 0}, 5, 0);
  else
    announce(name, to, size);
}
