#include "arch/capstone_x86.h"

#include <string.h>

bool capstone_open(struct capstone *capstone, const struct arch *arch) {
  cs_mode mode = arch->word_size == 8 ? CS_MODE_64 : CS_MODE_32;
  if (cs_open(CS_ARCH_X86, mode, &capstone->handle) == CS_ERR_OK &&
      cs_option(capstone->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
    capstone->decoded = cs_malloc(capstone->handle);
  return capstone->decoded;
}

void capstone_close(struct capstone *capstone) {
  if (capstone->decoded) cs_free(capstone->decoded, 1);
  if (capstone->handle) cs_close(&capstone->handle);
}

const char *x86_name(const cs_insn *decoded) {
  const char *space = strrchr(decoded->mnemonic, ' ');
  return space ? space + 1 : decoded->mnemonic;
}

bool x86_named(const char *name, const char *names) {
  while (*names) {
    size_t length = strcspn(names, " *");
    bool prefix = names[length] == '*';
    if (*name == *names && !strncmp(name, names, length) && (prefix || !name[length])) return true;
    names += length + strspn(names + length, " *");
  }
  return false;
}

bool x86_writes_first_operand(const cs_insn *decoded) {
  const char *name = x86_name(decoded);
  unsigned count = decoded->detail->x86.op_count;
  if (!count || (count == 1 && x86_named(name, "mul imul div idiv"))) return false;
  if (name[0] == 'f') return x86_named(name, "fst* fist* fnst* fbstp fnsave fxsave*");
  return !x86_named(name,
                    "cmp test bt push call jmp lcall ljmp ptest vptest vtestp* comis* "
                    "vcomis* ucomis* vucomis* ldmxcsr vldmxcsr xrstor* pcmpestr* "
                    "pcmpistr* vpcmpestr* vpcmpistr* verr verw prefetch* clflush* clwb cldemote");
}

/* Encodings go ax, cx, dx, bx, sp, bp, si, di. That is DWARF's order only on 32-bit x86. */
static uint8_t dwarf_number(const struct arch *arch, unsigned encoding) {
  static const uint8_t wide[] = {0, 2, 1, 3, 7, 6, 4, 5};
  return arch->word_size == 8 && encoding < 8 ? wide[encoding] : encoding;
}

struct x86_piece x86_piece_of(const struct arch *arch, unsigned capstone_register) {
#define SIZES(n, b, w, d, q)                                                                       \
  [X86_REG_##b] = {n, 0, 1}, [X86_REG_##w] = {n, 0, 2}, [X86_REG_##d] = {n, 0, 4},                 \
  [X86_REG_##q] = {                                                                                \
    n,                                                                                             \
    0,                                                                                             \
    8                                                                                              \
  }
#define HALVES(n, x) SIZES(n, x##L, x##X, E##x##X, R##x##X), [X86_REG_##x##H] = {n, 1, 1}
#define INDEX(n, x) SIZES(n, x##L, x, E##x, R##x)
#define NEW(n) SIZES(n, R##n##B, R##n##W, R##n##D, R##n)
  static const struct x86_piece encoded[X86_REG_ENDING] = {
      HALVES(0, A), HALVES(1, C), HALVES(2, D), HALVES(3, B), INDEX(4, SP), INDEX(5, BP),
      INDEX(6, SI), INDEX(7, DI), NEW(8),       NEW(9),       NEW(10),      NEW(11),
      NEW(12),      NEW(13),      NEW(14),      NEW(15)};
  struct x86_piece piece = encoded[capstone_register < X86_REG_ENDING ? capstone_register : 0];
  piece.number = piece.size ? dwarf_number(arch, piece.number) : REGISTER_NONE;
  return piece;
}

enum { VEX2 = 2, VEX3, EVEX }; /* The sizes of the prefixes. */

/* An instruction's opcode, and the numbers in its three fields for registers. */
struct fields {
  unsigned prefix, map, opcode, reg, rm, vvvv;
  bool repeats, rm_is_register; /* `repeats`: it stands for an F3 prefix. */
};

static struct fields read_fields(const struct arch *arch, const uint8_t *bytes, unsigned prefix) {
  unsigned extension = (uint8_t)~bytes[1], last = bytes[prefix == VEX2 ? 1 : 2];
  unsigned modrm = bytes[prefix + 1], mask = arch->word_size == 8 ? 31 : 7;
  unsigned reg = (modrm >> 3 & 7) | (extension >> 4 & 8), rm = modrm & 7, vvvv = ~last >> 3 & 15;
  if (prefix != VEX2) rm |= extension >> 2 & 8;
  if (prefix == EVEX) reg |= extension & 16, rm |= extension >> 2 & 16, vvvv |= (~bytes[3] & 8) * 2;
  unsigned map = prefix == VEX2 ? 1 : bytes[1] & (prefix == VEX3 ? 31 : 15);
  return (struct fields){prefix,    map,         bytes[prefix],   reg & mask,
                         rm & mask, vvvv & mask, (last & 3) == 2, modrm >> 6 == 3};
}

/* The forms that can store: moves, narrowing moves, compressions and extractions. */
static bool writes_vector_rm(const struct fields *f) {
  unsigned op = f->opcode;
  if (f->map == 2)
    return (f->repeats && op >= 0x10 && op <= 0x35 && (op & 15) <= 5) || op == 0x63 ||
           (op | 1) == 0x8b;
  if (f->map == 3) return (op | 0x22) == 0x3b || op == 0x1d;
  return op == 0x11 || op == 0x29 || op == 0x7f || op == 0xd6;
}

static void find_written(const struct arch *arch, const struct fields *f,
                         struct x86_vector_form *form) {
  unsigned op = f->opcode;
  bool plain = f->map == 1 || f->map == 5, is_vex = f->prefix != EVEX;
  bool on_masks = is_vex && (plain ? op >> 4 == 4 || op >> 4 == 9 : f->map == 3 && op >> 2 == 0xc);
  bool on_integers = is_vex && !plain && op >= 0xe0;
  if (on_integers || (plain && (op == 0x93 || (op | 1) == 0x2d || (op | 1) == 0x79 || op == 0xc5)))
    form->general |= 1U << dwarf_number(arch, f->reg & 15);
  if (f->rm_is_register && (f->map == 3 ? op >> 2 == 5 : plain && op == 0x7e))
    form->general |= 1U << dwarf_number(arch, f->rm & 15);
  if (on_masks || on_integers) return;

  bool shifts = f->map == 1 && op >= 0x71 && op <= 0x73;
  form->vectors = 1U << (shifts ? f->vvvv : f->reg);
  if (f->rm_is_register && writes_vector_rm(f)) form->vectors |= 1U << f->rm;
  if (f->map == 3 && op >> 2 == 0x18) { /* The comparisons of strings. */
    form->general |= 1U << x86_piece_of(arch, X86_REG_ECX).number;
    form->vectors |= 1;
  }
}

bool x86_vector_form(const struct arch *arch, const uint8_t *bytes, size_t size,
                     struct x86_vector_form *form) {
  if (size < VEX2 + 2 || (arch->word_size == 4 && bytes[1] < 0xc0)) return false;
  unsigned prefix = bytes[0] == 0xc5 ? VEX2 : bytes[0] == 0xc4 ? VEX3 : bytes[0] == 0x62 ? EVEX : 0;
  if (!prefix || size < prefix + 2 || (prefix == EVEX && !(bytes[2] & 4))) return false;
  struct fields f = read_fields(arch, bytes, prefix);
  if (f.map < 1 || f.map > 6 || f.map == 4) return false;

  unsigned length = prefix + 2, mode = bytes[prefix + 1] >> 6, base = f.rm & 7;
  if (!f.rm_is_register && base == 4) {
    if (length == size) return false;
    base = bytes[length++] & 7;
  }
  length += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  bool immediate = f.opcode >> 2 == 0x1c || (f.opcode >= 0xc2 && f.opcode <= 0xc6);
  length += f.map == 3 || (f.map == 1 && immediate);
  *form = (struct x86_vector_form){.size = length};
  find_written(arch, &f, form);
  return length <= size;
}
