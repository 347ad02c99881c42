/* .eh_frame_hdr, .eh_frame and .debug_frame, and the instructions in them. */
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || size - 2 < data[1]) return 0;
  size_t header_size = data[1], section_size = size - 2 - header_size;
  uint8_t *header = copy_of(data + 2, header_size);
  uint8_t *section = copy_of(data + 2 + header_size, section_size);
  struct cfi cfi = {.arch = choose_arch(data[0] / 2),
                    .section = {section, section_size, BASE},
                    .is_eh_frame = !(data[0] & 1),
                    .high = UINT64_MAX};
  cfi_use_header(&cfi, (struct elf_span){header, header_size, BASE});

  struct rule_pool pool;
  struct rule_table table = {0};
  CHECK(rule_pool_init(&pool) && vector_push(&table.sections, cfi));
  uint64_t start, end;
  if (cfi_extent(table.sections.items, &start, &end)) {
    for (unsigned i = 0; i < 8; i++) probe_table(&table, &pool, cfi.arch, start + i * i);
    probe_table(&table, &pool, cfi.arch, end - 1);
  }
  rule_table_deinit(&table);
  rule_pool_deinit(&pool);
  free(section);
  free(header);
  return 0;
}
