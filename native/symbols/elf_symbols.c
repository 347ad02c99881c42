#include "symbols/elf_symbols.h"

/* Returns false to stop the visit. */
typedef bool visitor(void *context, const GElf_Sym *raw, struct elf_symbol symbol);

struct symbol_table {
  uint64_t offset, size;
  struct elf_span names;
};

/* Translates entries of any class and byte order, whatever their alignment in the file. */
static bool read_entries(const struct elf_image *image, const uint8_t *from, Elf_Type type,
                         size_t size, void *to) {
  memcpy(to, from, size);
  Elf_Data data = {.d_buf = to, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
  return gelf_xlatetom(elf_image_handle(image), &data, &data,
                       elf_image_header(image)->e_ident[EI_DATA]);
}

static bool is_64(const struct elf_image *image) {
  return elf_image_header(image)->e_ident[EI_CLASS] == ELFCLASS64;
}

static bool read_symbol(const struct elf_image *image, const uint8_t *from, GElf_Sym *symbol) {
  if (is_64(image)) return read_entries(image, from, ELF_T_SYM, sizeof *symbol, symbol);
  Elf32_Sym narrow;
  if (!read_entries(image, from, ELF_T_SYM, sizeof narrow, &narrow)) return false;
  *symbol = (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
  return true;
}

static bool visit_table(const struct elf_image *image, struct symbol_table table, visitor *visit,
                        void *context) {
  const GElf_Ehdr *header = elf_image_header(image);
  struct elf_span file = elf_image_bytes(image);
  size_t step = is_64(image) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  if (table.offset > file.size || table.size > file.size - table.offset) return true;
  GElf_Sym raw;
  for (uint64_t at = 0; at + step <= table.size; at += step) {
    if (!read_symbol(image, file.bytes + table.offset + at, &raw)) break;
    struct elf_symbol symbol = {.name = elf_span_string(table.names, raw.st_name),
                                .address = raw.st_value,
                                .size = raw.st_size};
    if (raw.st_shndx == SHN_UNDEF || !symbol.name || !*symbol.name) continue;
    GElf_Shdr section;
    if (header->e_type == ET_REL && raw.st_shndx < SHN_LORESERVE &&
        gelf_getshdr(elf_getscn(elf_image_handle(image), raw.st_shndx), &section))
      symbol.address += section.sh_addr;
    if (header->e_machine == EM_ARM && GELF_ST_TYPE(raw.st_info) == STT_FUNC)
      symbol.address &= ~1ULL;
    if (!visit(context, &raw, symbol)) return false;
  }
  return true;
}

/* Finds the dynamic symbols with no help from section headers. */
static bool find_dynamic_table(const struct elf_image *image, struct symbol_table *table) {
  struct elf_span dynamic, symbols;
  if (!elf_image_segment(image, PT_DYNAMIC, &dynamic)) return false;
  uint64_t value[DT_STRSZ + 1] = {0};
  size_t step = is_64(image) ? sizeof(Elf64_Dyn) : sizeof(Elf32_Dyn);
  for (size_t at = 0; at + step <= dynamic.size; at += step) {
    union {
      Elf32_Dyn narrow;
      Elf64_Dyn wide;
    } entry;
    if (!read_entries(image, dynamic.bytes + at, ELF_T_DYN, step, &entry)) return false;
    uint64_t tag = is_64(image) ? entry.wide.d_tag : entry.narrow.d_tag;
    if (tag == DT_NULL) break;
    if (tag < COUNT_OF(value))
      value[tag] = is_64(image) ? entry.wide.d_un.d_val : entry.narrow.d_un.d_val;
  }
  /* glibc relocates these addresses in place. */
  uint64_t bias =
      elf_image_at(image, value[DT_SYMTAB], &symbols) ? 0 : elf_image_copied_bias(image);
  if (!elf_image_at(image, value[DT_SYMTAB] - bias, &symbols) ||
      !elf_image_at(image, value[DT_STRTAB] - bias, &table->names))
    return false;
  if (value[DT_STRSZ] < table->names.size) table->names.size = value[DT_STRSZ];
  table->offset = symbols.bytes - elf_image_bytes(image).bytes;

  /* Nothing gives the count. The table starts with a null symbol and runs, at most, to the next
   * thing that the dynamic section points at; it ends earlier at an entry that is no symbol. */
  uint64_t limit = symbols.size;
  for (size_t tag = DT_HASH; tag <= DT_RELA; tag++)
    if (value[tag] > value[DT_SYMTAB] && value[tag] - value[DT_SYMTAB] < limit)
      limit = value[tag] - value[DT_SYMTAB];
  step = is_64(image) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  GElf_Sym raw;
  for (table->size = 0; table->size + step <= limit; table->size += step)
    if (!read_symbol(image, symbols.bytes + table->size, &raw) || raw.st_name >= table->names.size)
      break;
  return true;
}

static bool visit_image(const struct elf_image *image, visitor *visit, void *context) {
  bool has_sections = false;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_image_handle(image), section));) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    struct symbol_table table = {.offset = header.sh_offset, .size = header.sh_size};
    if (!elf_image_strings(image, header.sh_link, &table.names)) continue;
    has_sections = true;
    if (!visit_table(image, table, visit, context)) return false;
  }
  struct symbol_table table;
  return has_sections || !find_dynamic_table(image, &table) ||
         visit_table(image, table, visit, context);
}

static bool visit_all(struct elf_image *image, visitor *visit, void *context) {
  if (!visit_image(image, visit, context)) return false;
  struct elf_image *mini_debug = elf_image_mini_debug(image);
  return !mini_debug || visit_image(mini_debug, visit, context);
}

static bool add_function(void *functions, const GElf_Sym *raw, struct elf_symbol symbol) {
  unsigned type = GELF_ST_TYPE(raw->st_info);
  if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !symbol.size) return true;
  symbol.order = ((elf_function_list *)functions)->count;
  return vector_push((elf_function_list *)functions, symbol);
}

/* Larger ranges come first, and of aliases the first in the file. */
static int by_address(const void *left, const void *right) {
  const struct elf_symbol *a = left, *b = right;
  if (a->address != b->address) return a->address < b->address ? -1 : 1;
  if (a->size != b->size) return a->size > b->size ? -1 : 1;
  return a->order < b->order ? -1 : 1;
}

bool elf_functions_read(struct elf_image *image, elf_function_list *functions) {
  bool complete = visit_all(image, add_function, functions);
  if (!functions->count) return complete;
  struct elf_symbol *items = functions->items;
  qsort(items, functions->count, sizeof *items, by_address);
  size_t kept = 1;
  for (size_t i = 1; i < functions->count; i++)
    if (items[i].address != items[kept - 1].address || items[i].size != items[kept - 1].size)
      items[kept++] = items[i];
  functions->count = kept;
  return complete;
}

const struct elf_symbol *elf_functions_find(const elf_function_list *functions, uint64_t address) {
  enum { MAX_NESTED = 256 }; /* Hand-written code has entry points inside other functions. */
  size_t after;
  PARTITION_POINT(after, functions->count, functions->items[after].address <= address);
  for (size_t i = after; i > 0 && after - i < MAX_NESTED; i--)
    if (address - functions->items[i - 1].address < functions->items[i - 1].size)
      return &functions->items[i - 1];
  return NULL;
}

static bool differs(void *wanted, const GElf_Sym *raw, struct elf_symbol symbol) {
  if (GELF_ST_TYPE(raw->st_info) > STT_FUNC ||
      strcmp(symbol.name, ((struct elf_symbol *)wanted)->name) != 0)
    return true;
  *(struct elf_symbol *)wanted = symbol;
  return false;
}

bool elf_symbol_named(struct elf_image *image, const char *name, struct elf_symbol *symbol) {
  symbol->name = name;
  return !visit_all(image, differs, symbol);
}
