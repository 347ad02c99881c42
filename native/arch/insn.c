/* Decoding through the right backend, and the arithmetic on a decoded instruction. */
#include "arch/insn_backend.h"

#include <stdlib.h>

static const struct insn_backend *backend_for(const struct arch *arch) {
  switch (arch->id) {
  case ARCH_X86_64: return &x86_64_backend;
  case ARCH_X86: return &x86_backend;
  case ARCH_AARCH64: return &aarch64_backend;
  default: return NULL;
  }
}

struct decoder *decoder_create(const struct arch *arch) {
  const struct insn_backend *backend = backend_for(arch);
  struct decoder *decoder = backend ? calloc(1, sizeof *decoder) : NULL;
  if (!decoder) return NULL;
  decoder->arch = arch;
  decoder->backend = backend;
  if (arch->id == ARCH_AARCH64 || capstone_open(&decoder->capstone, arch)) return decoder;
  decoder_destroy(decoder);
  return NULL;
}

void decoder_destroy(struct decoder *decoder) {
  if (!decoder) return;
  capstone_close(&decoder->capstone);
  free(decoder);
}

const struct convention *decoder_convention(const struct decoder *decoder) {
  return &decoder->backend->convention;
}

void decoder_set_vector_size(struct decoder *decoder, unsigned size) {
  decoder->vector_size = size;
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct insn *insn) {
  *insn = (struct insn){.address = address, .counter = REGISTER_NONE};
  return decoder->backend->decode(decoder, bytes, size, insn);
}

static bool add_register(const struct registers *registers, unsigned reg, uint64_t *sum) {
  if (reg == REGISTER_NONE) return true;
  if (!register_known(registers, reg)) return false;
  *sum += registers->value[reg];
  return true;
}

bool operand_address(const struct arch *arch, const struct operand *operand,
                     const struct registers *registers, uint64_t *address) {
  uint64_t sum = operand->displacement, index = 0;
  if (!operand->size || operand->unknowable || !add_register(registers, operand->base, &sum) ||
      !add_register(registers, operand->index, &index) ||
      !add_register(registers, operand->thread_local ? X86_THREAD_BASE : REGISTER_NONE, &sum))
    return false;
  if (operand->index_is_32)
    index = operand->index_is_signed ? (uint64_t)(int32_t)index : (uint32_t)index;
  *address = (sum + index * operand->scale) & arch_word_mask(arch);
  if (operand->aligned) *address -= *address % operand->size;
  return true;
}

void insn_undo(const struct arch *arch, const struct insn *insn, struct registers *registers) {
  const struct registers after = *registers;
  registers->pc = insn->address;
  registers->known &= ~(uint32_t)insn->written;

  bool descending = insn->string && (after.value[X86_FLAGS] & X86_DIRECTION_FLAG);
  for (unsigned i = 0; i < insn->adjustment_count; i++) {
    const struct adjustment *adjustment = &insn->adjustments[i];
    uint64_t factor = adjustment->by == REGISTER_NONE ? 1 : 0;
    if (!register_known(&after, adjustment->reg) ||
        !add_register(registers, adjustment->by, &factor))
      continue;
    uint64_t amount = (uint64_t)adjustment->amount * factor;
    uint64_t before = after.value[adjustment->reg] - (descending ? -amount : amount);
    register_set(registers, adjustment->reg, before & arch_word_mask(arch));
  }

  /* A whole register that was copied, or offset into another, had the value that its copy has. */
  const struct lane *lane = insn->lanes;
  if (insn->lane_count && lane->kind == LANE_MOVE && lane->size == arch->word_size &&
      lane->from < REGISTER_LIMIT && register_known(&after, lane->to))
    register_set(registers, lane->from, after.value[lane->to]);
  const struct operand *sum = &insn->computed_address;
  if (sum->size == arch->word_size && !sum->unknowable && sum->index == REGISTER_NONE &&
      sum->base != REGISTER_NONE && (uint32_t)insn->written) {
    unsigned result = __builtin_ctz((uint32_t)insn->written);
    if (register_known(&after, result))
      register_set(registers, sum->base,
                   (after.value[result] - sum->displacement) & arch_word_mask(arch));
  }
}

const struct lane *insn_lane(const struct insn *insn, unsigned to, unsigned byte) {
  for (const struct lane *lane = insn->lanes; lane < insn->lanes + insn->lane_count; lane++)
    if (lane->to == to && byte - lane->to_byte < lane->size) return lane;
  return NULL;
}
