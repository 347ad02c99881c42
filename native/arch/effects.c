/* Chooses the decoder for an architecture. */
#include "arch/effects_private.h"

#include <stdlib.h>

struct effects_decoder *effects_decoder_create(const struct arch *arch) {
  if (arch->id != ARCH_X86_64 && arch->id != ARCH_X86 && arch->id != ARCH_AARCH64) return NULL;
  struct effects_decoder *decoder = calloc(1, sizeof *decoder);
  if (!decoder) return NULL;
  decoder->arch = arch;
  if (arch->id == ARCH_AARCH64) return decoder;
  cs_mode mode = arch->id == ARCH_X86_64 ? CS_MODE_64 : CS_MODE_32;
  if (cs_open(CS_ARCH_X86, mode, &decoder->handle) == CS_ERR_OK &&
      cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
    decoder->instruction = cs_malloc(decoder->handle);
  if (decoder->instruction) return decoder;
  effects_decoder_destroy(decoder);
  return NULL;
}

void effects_decoder_destroy(struct effects_decoder *decoder) {
  if (!decoder) return;
  if (decoder->instruction) cs_free(decoder->instruction, 1);
  if (decoder->handle) cs_close(&decoder->handle);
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
