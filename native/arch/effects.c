/* Chooses the decoder for an architecture. */
#include "arch/effects_private.h"

#include <stdlib.h>

struct effects_decoder *effects_decoder_create(const struct arch *arch) {
  if (arch->id != ARCH_X86_64 && arch->id != ARCH_X86 && arch->id != ARCH_AARCH64) return NULL;
  struct effects_decoder *decoder = calloc(1, sizeof *decoder);
  if (!decoder) return NULL;
  decoder->arch = arch;
  if (arch->id == ARCH_AARCH64 || capstone_open(&decoder->capstone, arch)) return decoder;
  effects_decoder_destroy(decoder);
  return NULL;
}

void effects_decoder_destroy(struct effects_decoder *decoder) {
  if (!decoder) return;
  capstone_close(&decoder->capstone);
  free(decoder);
}

static uint32_t instruction_word(const uint8_t *bytes) {
  return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool effects_decode(struct effects_decoder *decoder, const uint8_t *bytes, size_t size,
                    uint64_t address, struct effects *effects) {
  *effects = (struct effects){.condition = WHEN_UNKNOWN};
  if (decoder->arch->id != ARCH_AARCH64)
    return effects_decode_x86(decoder, bytes, size, address, effects);
  return size >= 4 && address % 4 == 0 &&
         effects_decode_aarch64(instruction_word(bytes), address, effects);
}

bool effects_opens_frame(const struct arch *arch, const uint8_t *bytes, size_t size) {
  if (arch->id != ARCH_AARCH64)
    return effects_opens_frame_x86(arch->id == ARCH_X86_64, bytes, size);
  return size >= 4 && effects_opens_frame_aarch64(instruction_word(bytes));
}
