#include "unwind/cfi.h"

#include <dwarf.h>

enum { SEARCH_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, SEARCH_ENTRY_SIZE = 8 };
enum { FORMAT_BITS = 0x0f };

void cfi_deinit(struct cfi *cfi) { vector_deinit(&cfi->index); }

uint64_t cfi_pointer(const struct cfi *cfi, struct elf_span span, struct cursor *cursor,
                     uint8_t encoding) {
  uint64_t value = 0;
  switch (encoding & ~FORMAT_BITS) {
  case DW_EH_PE_absptr: break;
  case DW_EH_PE_pcrel: value = span.address + (uint64_t)(cursor->at - span.bytes); break;
  case DW_EH_PE_textrel: value = cfi->text_address; break;
  case DW_EH_PE_datarel: value = span.address; break;
  default: cursor->failed = true;
  }
  unsigned format = encoding & FORMAT_BITS & ~DW_EH_PE_signed;
  bool is_signed = encoding & DW_EH_PE_signed;
  size_t size = format == DW_EH_PE_absptr ? cfi->arch->word_size : (size_t)1 << (format - 1);
  if (format == DW_EH_PE_uleb128)
    value += cursor_leb(cursor, is_signed);
  else if (format <= DW_EH_PE_udata8)
    value += is_signed ? cursor_signed(cursor, size) : cursor_unsigned(cursor, size);
  else
    cursor->failed = true;
  return value & arch_word_mask(cfi->arch);
}

uint64_t cfi_use_header(struct cfi *cfi, struct elf_span header) {
  struct cursor cursor = {cfi->arch, header.bytes, header.bytes + header.size, false};
  const uint8_t *fields = cursor_take(&cursor, 4); /* The version, and three encodings. */
  if (!fields || fields[0] != 1) return 0;
  uint64_t section = cfi_pointer(cfi, header, &cursor, fields[1]);
  if (cursor.failed) return 0;
  uint64_t count = cfi_pointer(cfi, header, &cursor, fields[2]);
  if (!cursor.failed && fields[3] == SEARCH_ENCODING &&
      count <= (uint64_t)(cursor.end - cursor.at) / SEARCH_ENTRY_SIZE)
    cfi->search_table = (struct elf_span){cursor.at, count * SEARCH_ENTRY_SIZE, header.address};
  return section;
}

/* As dwarf_next_cfi: 0, 1 at the end, or -1. */
static int read_entry(const struct cfi *cfi, uint64_t offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry) {
  *next = offset;
  if (offset >= cfi->section.size) return 1;
  unsigned char ident[EI_NIDENT] = {[EI_CLASS] =
                                        cfi->arch->word_size == 8 ? ELFCLASS64 : ELFCLASS32,
                                    [EI_DATA] = cfi->arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB};
  Elf_Data data = {.d_buf = (void *)cfi->section.bytes, .d_size = cfi->section.size};
  return dwarf_next_cfi(ident, &data, cfi->is_eh_frame, offset, next, entry);
}

static bool read_augmentation(const struct cfi *cfi, struct cie *cie) {
  const char *letter = cie->header.augmentation;
  const uint8_t *data = cie->header.augmentation_data;
  if (!*letter || !strcmp(letter, "S")) {
    cie->signal = *letter;
    return true;
  }
  if (*letter != 'z' || !data) return false;
  cie->sized = true;
  struct cursor cursor = {cfi->arch, data, data + cie->header.augmentation_data_size, false};
  while (*++letter) {
    if (*letter == 'R')
      cie->encoding = cursor_byte(&cursor);
    else if (*letter == 'L')
      cursor_byte(&cursor);
    else if (*letter == 'P')
      cfi_pointer(cfi, cfi->section, &cursor, cursor_byte(&cursor) & FORMAT_BITS);
    else if (*letter == 'S')
      cie->signal = true;
    else if (*letter != 'B' && *letter != 'G') /* AArch64: the other signing key; tagged stack. */
      break;
  }
  return !cursor.failed;
}

static bool read_cie(struct cfi *cfi, uint64_t offset) {
  if (cfi->has_last_cie && cfi->last_cie.offset == offset) return true;
  Dwarf_CFI_Entry entry;
  Dwarf_Off next;
  if (read_entry(cfi, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry)) return false;
  cfi->last_cie = (struct cie){.offset = offset, .header = entry.cie};
  return cfi->has_last_cie = read_augmentation(cfi, &cfi->last_cie);
}

/* An FDE that is to be dropped comes out empty. */
static bool parse_fde(struct cfi *cfi, const Dwarf_CFI_Entry *entry, struct fde *fde) {
  if (dwarf_cfi_cie_p(entry) || !read_cie(cfi, entry->fde.CIE_pointer)) return false;
  fde->cie = cfi->last_cie;
  struct cursor *cursor = &fde->program;
  *cursor = (struct cursor){cfi->arch, entry->fde.start, entry->fde.end, false};
  fde->start = cfi_pointer(cfi, cfi->section, cursor, fde->cie.encoding);
  fde->end = fde->start + cfi_pointer(cfi, cfi->section, cursor, fde->cie.encoding & FORMAT_BITS);
  if (fde->cie.sized) cursor_take(cursor, cursor_uleb(cursor));
  if (cfi->arch->id == ARCH_ARM && fde->start & 1) fde->start--, fde->end--;
  /* A linker leaves the FDEs of the functions that it discards at address 0. */
  if (!fde->start || fde->start < cfi->low || fde->start >= cfi->high || fde->end < fde->start)
    fde->end = fde->start;
  return !cursor->failed;
}

static int by_start(const void *left, const void *right) {
  const struct fde_place *a = left, *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  return a->offset < b->offset ? -1 : 1;
}

static size_t place_count(struct cfi *cfi) {
  if (cfi->search_table.size) return cfi->search_table.size / SEARCH_ENTRY_SIZE;
  if (cfi->indexed) return cfi->index.count;
  cfi->indexed = true;
  for (Dwarf_Off offset = 0, next;; offset = next) {
    Dwarf_CFI_Entry entry;
    struct fde fde;
    int status = read_entry(cfi, offset, &next, &entry);
    if (status > 0 || next <= offset) break;
    if (!status && parse_fde(cfi, &entry, &fde) && fde.start < fde.end &&
        !vector_push(&cfi->index, (struct fde_place){fde.start, offset}))
      break;
  }
  if (cfi->index.count)
    qsort(cfi->index.items, cfi->index.count, sizeof *cfi->index.items, by_start);
  vector_trim(&cfi->index);
  return cfi->index.count;
}

static struct fde_place place_at(const struct cfi *cfi, size_t i) {
  struct elf_span table = cfi->search_table;
  if (!table.size) return cfi->index.items[i];
  struct cursor cursor = {cfi->arch, table.bytes + i * SEARCH_ENTRY_SIZE, table.bytes + table.size,
                          false};
  uint64_t start = table.address + cursor_signed(&cursor, 4), mask = arch_word_mask(cfi->arch);
  uint64_t entry = table.address + cursor_signed(&cursor, 4);
  return (struct fde_place){start & mask, (entry - cfi->section.address) & mask};
}

/* A broken FDE has `failed` set in its program, and is taken to reach to the next one. */
static void read_fde(struct cfi *cfi, size_t i, struct fde *fde) {
  struct fde_place place = place_at(cfi, i);
  Dwarf_CFI_Entry entry;
  Dwarf_Off next;
  if (read_entry(cfi, place.offset, &next, &entry) || !parse_fde(cfi, &entry, fde) ||
      place.start - fde->start > 1)
    *fde = (struct fde){.start = place.start, .end = cfi->high, .program.failed = true};
}

/* The first FDE from *i on that is not empty, trimmed. Leaves *i after it. */
static bool next_fde(struct cfi *cfi, size_t *i, struct fde *fde) {
  size_t count = place_count(cfi);
  do {
    if (*i >= count) return false;
    read_fde(cfi, (*i)++, fde);
  } while (fde->start >= fde->end);
  for (; *i < count && place_at(cfi, *i).start < fde->end; ++*i) {
    struct fde next;
    read_fde(cfi, *i, &next);
    if (next.start >= next.end) continue;
    fde->end = next.start;
    break;
  }
  return true;
}

/* The last FDE that starts at or before `address` and is not empty, or the first of all. */
static size_t place_before(struct cfi *cfi, uint64_t address) {
  size_t i;
  PARTITION_POINT(i, place_count(cfi), place_at(cfi, i).start <= address);
  while (i > 0) {
    struct fde fde;
    read_fde(cfi, --i, &fde);
    if (fde.start < fde.end) break;
  }
  return i;
}

bool cfi_find(struct cfi *cfi, uint64_t address, struct fde *fde) {
  size_t i = place_before(cfi, address);
  return next_fde(cfi, &i, fde) && fde->start <= address && address < fde->end;
}

bool cfi_extent(struct cfi *cfi, uint64_t *start, uint64_t *end) {
  size_t i = place_before(cfi, UINT64_MAX);
  struct fde last;
  if (!next_fde(cfi, &i, &last)) return false;
  *start = place_at(cfi, 0).start;
  *end = last.end;
  return true;
}

void cfi_summarise(struct cfi *cfi, const struct rule_sink *sink) {
  struct fde fde;
  for (size_t i = place_before(cfi, sink->start); next_fde(cfi, &i, &fde) && fde.start < sink->end;)
    if (fde.program.failed)
      rule_sink_put(sink, fde.start, fde.end, rule_pool_refuse(sink->pool, REFUSED_ENTRY));
    else if (fde.end > sink->start)
      fde_summarise(cfi, &fde, sink);
}
