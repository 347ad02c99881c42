/* .ARM.exidx and .ARM.extab. The input is the one segment of a module, and starts with the index.
 */
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct head {
    Elf32_Ehdr header;
    Elf32_Phdr load, index;
  } head = {.header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                       .e_machine = EM_ARM,
                       .e_version = EV_CURRENT,
                       .e_phoff = sizeof head.header,
                       .e_phentsize = sizeof head.load,
                       .e_phnum = 2},
            .load = {PT_LOAD, sizeof head, BASE, BASE, size, BASE, PF_X, 4},
            .index = {PT_ARM_EXIDX, sizeof head, BASE, BASE, size < 32 ? size : 32, 32, PF_R, 4}};
  uint8_t *bytes = malloc(sizeof head + size);
  memcpy(mempcpy(bytes, &head, sizeof head), data, size);
  struct elf_image *image = elf_image_adopt(bytes, sizeof head + size);
  struct rule_pool pool;
  struct rule_table table = {0};
  CHECK(image && rule_pool_init(&pool));
  rule_table_add_image(&table, arch_get(ARCH_ARM), image);
  for (unsigned i = 0; i < 8; i++) probe_table(&table, &pool, arch_get(ARCH_ARM), BASE + i * i * i);
  rule_table_deinit(&table);
  rule_pool_deinit(&pool);
  elf_image_destroy(image);
  return 0;
}
