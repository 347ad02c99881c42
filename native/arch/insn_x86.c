/* x86 and x86-64: control flow, memory accesses and written registers. */
#include "arch/insn_x86.h"

#include <string.h>

#include "vector.h"

static unsigned general(const struct arch *arch, x86_reg reg) {
  return x86_piece_of(arch, reg).number;
}

static struct x86_part register_part(const struct arch *arch, x86_reg reg) {
  static const x86_reg vectors[] = {X86_REG_XMM0, X86_REG_YMM0, X86_REG_ZMM0};
  for (unsigned i = 0; i < COUNT_OF(vectors); i++)
    if ((unsigned)(reg - vectors[i]) < PLACE_MEMORY - PLACE_VECTOR)
      return (struct x86_part){.place = PLACE_VECTOR + (reg - vectors[i]), .size = 16 << i};
  struct x86_piece piece = x86_piece_of(arch, reg);
  return (struct x86_part){.place = piece.number, .byte = piece.byte, .size = piece.size};
}

static bool is_narrow(const struct arch *arch, x86_reg reg) {
  struct x86_piece piece = x86_piece_of(arch, reg);
  return piece.size && piece.size < arch->word_size;
}

static struct operand memory_operand(const struct arch *arch, const struct insn *insn,
                                     const cs_x86_op *op) {
  struct operand operand = {
      .displacement = op->mem.disp,
      .size = op->size ? op->size : 1,
      .base = register_part(arch, op->mem.base).place,
      .index = register_part(arch, op->mem.index).place,
      .scale = op->mem.scale,
      .thread_local = op->mem.segment == (arch->word_size == 8 ? X86_REG_FS : X86_REG_GS),
  };
  if (op->mem.base == X86_REG_RIP) operand.displacement += insn->address + insn->size;
  operand.unknowable = (operand.index != REGISTER_NONE && operand.index >= PLACE_VECTOR) ||
                       op->mem.segment == (arch->word_size == 8 ? X86_REG_GS : X86_REG_FS);
  if (operand.unknowable) operand.index = REGISTER_NONE;
  /* An address-size prefix cuts the sum short. */
  operand.unknowable |= op->mem.base == X86_REG_EIP || is_narrow(arch, op->mem.base) ||
                        is_narrow(arch, op->mem.index);
  return operand;
}

static struct operand at_register(unsigned reg, int displacement, unsigned size) {
  return (struct operand){
      .displacement = displacement, .size = size, .base = reg, .index = REGISTER_NONE};
}

/* movs, stos and lods, whose mnemonics clash with SSE's. */
static bool summarise_string(const struct arch *arch, const cs_insn *decoded, struct insn *insn) {
  const cs_x86 *x86 = &decoded->detail->x86;
  unsigned opcode = x86->opcode[0] & ~1U;
  bool moves = opcode == 0xa4, stores = opcode == 0xaa, loads = opcode == 0xac;
  bool compares = opcode == 0xa6, scans = opcode == 0xae;
  if (!(moves || stores || loads || compares || scans) || !x86->op_count) return false;
  unsigned size = x86->operands[0].size;
  /* capstone misses an operand-size prefix that comes before rep. */
  if (size == 4 && memchr(decoded->bytes, 0x66, decoded->size)) size = 2;
  unsigned si = general(arch, X86_REG_SI), di = general(arch, X86_REG_DI),
           ax = general(arch, X86_REG_AX);
  insn->string = true;
  if (moves || loads || compares) {
    insn->load = at_register(si, 0, size);
    insn_add_adjustment(insn, si, size, REGISTER_NONE);
  }
  if (!loads) insn_add_adjustment(insn, di, size, REGISTER_NONE);
  if (scans) insn->load = at_register(di, 0, size);
  if (moves || stores) {
    insn->store = at_register(di, 0, size);
    insn_add_move(insn, PLACE_MEMORY, 0, moves ? PLACE_MEMORY : ax, 0, size);
  }
  if (loads) {
    insn->written |= place_bit(ax);
    insn_add_move(insn, ax, 0, PLACE_MEMORY, 0, size);
  }
  if (memchr(decoded->bytes, 0xf3, decoded->size) || memchr(decoded->bytes, 0xf2, decoded->size)) {
    insn->counter = general(arch, X86_REG_CX);
    insn->written |= place_bit(insn->counter);
  }
  return true;
}

static void summarise_flow(csh handle, const cs_insn *decoded, const struct x86_parts *parts,
                           struct insn *insn) {
  if (x86_named(parts->name, "syscall sysenter int"))
    insn->flow = FLOW_SYSCALL;
  else if (x86_named(parts->name, "ud2* hlt int3"))
    insn->flow = FLOW_TRAP;
  else if (cs_insn_group(handle, decoded, CS_GRP_RET))
    insn->flow = FLOW_RETURN;
  else if (cs_insn_group(handle, decoded, CS_GRP_CALL))
    insn->flow = FLOW_CALL;
  else if (x86_named(parts->name, "jmp ljmp"))
    insn->flow = FLOW_JUMP;
  else if (x86_named(parts->name, "j* loop*"))
    insn->flow = FLOW_BRANCH;
  bool transfers = insn->flow >= FLOW_BRANCH && insn->flow <= FLOW_CALL;
  if (transfers && parts->count == 1 && parts->part[0].immediate)
    insn->target = parts->part[0].value;
}

/* push, pop and the others that move the stack pointer by themselves. */
static bool summarise_stack(const struct arch *arch, const struct x86_parts *parts,
                            struct insn *insn) {
  const int word = arch->word_size;
  const struct x86_part *first = parts->part;
  if (insn->flow == FLOW_CALL || x86_named(parts->name, "push pushf*")) {
    insn->store = at_register(arch->sp, -word, word);
    insn_add_adjustment(insn, arch->sp, -word, REGISTER_NONE);
    if (insn->flow != FLOW_CALL && parts->count)
      insn_add_move(insn, PLACE_MEMORY, 0, first->place, 0, word);
  } else if (insn->flow == FLOW_RETURN || x86_named(parts->name, "pop popf*")) {
    insn->load = at_register(arch->sp, 0, word);
    bool pops_arguments = insn->flow == FLOW_RETURN && parts->count;
    insn_add_adjustment(insn, arch->sp, word + (pops_arguments ? first->value : 0), REGISTER_NONE);
    if (parts->count && !pops_arguments)
      insn_add_move(insn, first->place, 0, PLACE_MEMORY, 0, word);
  } else if (x86_named(parts->name, "leave")) {
    insn->load = at_register(arch->fp, 0, word);
    insn->written |= place_bit(arch->sp) | place_bit(arch->fp);
    insn_add_move(insn, arch->fp, 0, PLACE_MEMORY, 0, word);
  } else {
    return false;
  }
  return true;
}

static void summarise_adjustment(const struct arch *arch, const struct x86_parts *parts,
                                 struct insn *insn) {
  const struct x86_part *to = &parts->part[0], *by = &parts->part[1];
  if (!parts->count || to->place >= REGISTER_LIMIT || to->size != arch->word_size) return;
  int sign = x86_named(parts->name, "add inc") - x86_named(parts->name, "sub dec");
  if (!sign) return;
  if (parts->count == 1)
    insn_add_adjustment(insn, to->place, sign, REGISTER_NONE);
  else if (by->immediate)
    insn_add_adjustment(insn, to->place, (int64_t)((uint64_t)by->value * sign), REGISTER_NONE);
  else if (by->place < REGISTER_LIMIT && by->place != to->place)
    insn_add_adjustment(insn, to->place, sign, by->place);
}

static void summarise(const struct arch *arch, csh handle, const cs_insn *decoded,
                      struct insn *insn) {
  const cs_x86 *x86 = &decoded->detail->x86;
  struct x86_parts parts = {.name = x86_name(decoded)};
  bool exchanges_itself = x86_named(parts.name, "xchg") && x86->operands[0].type == X86_OP_REG &&
                          x86->operands[0].reg == x86->operands[1].reg;
  insn->padding = exchanges_itself || x86_named(parts.name, "nop");
  if (insn->padding || x86_named(parts.name, "prefetch* clflush* clwb cldemote endbr*") ||
      summarise_string(arch, decoded, insn))
    return;

  const cs_x86_op *memory = NULL;
  for (const cs_x86_op *op = x86->operands; op < x86->operands + x86->op_count; op++) {
    struct x86_part part = {PLACE_NONE, 0, op->size, op->type == X86_OP_IMM, op->imm};
    if (op->type == X86_OP_REG) {
      if (op > x86->operands && op->reg >= X86_REG_K0 && op->reg <= X86_REG_K7) {
        parts.masked = true;
        continue;
      }
      part = register_part(arch, op->reg);
    } else if (op->type == X86_OP_MEM) {
      part.place = PLACE_MEMORY;
      memory = op;
    }
    if (parts.count < COUNT_OF(parts.part)) parts.part[parts.count++] = part;
  }

  bool writes_first = x86_writes_first_operand(decoded);
  bool writes_second = parts.count > 1 && x86_named(parts.name, "xchg xadd mulx");
  if (writes_first) insn->written |= place_bit(parts.part[0].place);
  if (writes_second) insn->written |= place_bit(parts.part[1].place);
  for (unsigned i = 0; i < decoded->detail->regs_write_count; i++)
    insn->written |= place_bit(register_part(arch, decoded->detail->regs_write[i]).place);
  if (x86_named(parts.name, "cmpxchg* syscall sysenter int xlat*"))
    insn->written |= place_bit(general(arch, X86_REG_AX));
  if (x86_named(parts.name, "syscall"))
    insn->written |= place_bit(general(arch, X86_REG_CX)) | 1U << 11;
  if (x86_named(parts.name, "pcmpestrm* pcmpistrm vpcmpestrm* vpcmpistrm"))
    insn->written |= place_bit(PLACE_VECTOR);
  /* It clears only the halves that no value outlives. */
  if (x86_named(parts.name, "vzeroupper")) insn->written = 0;

  if (memory && x86_named(parts.name, "lea")) {
    insn->computed_address = memory_operand(arch, insn, memory);
    insn->computed_address.size = parts.part[0].size;
  } else if (memory) {
    bool first = parts.part[0].place == PLACE_MEMORY;
    bool stored = first ? writes_first : writes_second && x86_named(parts.name, "xchg");
    if (stored) insn->store = memory_operand(arch, insn, memory);
    insn->store.masked = stored && (parts.masked || strstr(parts.name, "maskmov"));
    if (!stored || !x86_named(parts.name, "mov* vmov* set* pextr* vpextr* vextract* extractps"))
      insn->load = memory_operand(arch, insn, memory);
    /* The number of a bit, in a register, can reach any distance from the operand. */
    if (x86_named(parts.name, "bt bts btr btc") && !parts.part[1].immediate)
      insn->load.unknowable = true, insn->store.unknowable = stored;
  }

  if (x86_named(parts.name, "maskmovdqu vmaskmovdqu maskmovq")) {
    insn->written = 0;
    insn->store = at_register(general(arch, X86_REG_DI), 0, parts.part[0].size ?: 8);
    insn->store.masked = true;
    insn_add_move(insn, PLACE_MEMORY, 0, parts.part[0].place, 0, insn->store.size);
    return;
  }
  /* capstone 5 scales this one's short EVEX displacement by 16. */
  if (decoded->id == X86_INS_VMOVQ && decoded->bytes[0] == 0x62 && x86->encoding.disp_size == 1)
    insn->store.displacement = insn->load.displacement =
        8 * (int8_t)decoded->bytes[x86->encoding.disp_offset];

  summarise_flow(handle, decoded, &parts, insn);
  if (summarise_stack(arch, &parts, insn)) return;
  summarise_adjustment(arch, &parts, insn);
  if (writes_first) x86_add_lanes(&parts, insn);
}

/* capstone 4 swaps the registers of the first, and doubles the size that the others store. */
static bool is_misread(const cs_insn *decoded) {
  return CS_API_MAJOR < 5 && x86_named(decoded->mnemonic, "vpmovm2* vpmovqb vpmovsqb vpmovusqb");
}

static bool decode(struct decoder *decoder, const uint8_t *bytes, size_t size, struct insn *insn) {
  struct capstone *capstone = &decoder->capstone;
  if (capstone_decode(capstone, bytes, size, insn->address) && !is_misread(capstone->decoded)) {
    insn->size = capstone->decoded->size;
    insn->operation = capstone->decoded->id;
    summarise(decoder->arch, capstone->handle, capstone->decoded, insn);
    return true;
  }
  struct x86_vector_form form;
  if (!x86_vector_form(decoder->arch, bytes, size, &form)) return false;
  insn->size = form.size;
  insn->written = form.general | (uint64_t)form.vectors << PLACE_VECTOR;
  return true;
}

#define RESULTS(second) (1 | 1 << (second) | UINT64_C(3) << PLACE_VECTOR)

const struct insn_backend x86_64_backend = {{RESULTS(1), 1, 1, false}, decode};
const struct insn_backend x86_backend = {{RESULTS(2), 1, 1, false}, decode};
