/* The order in which a frame with no unwind data is tried, and the ways that need no decoding. */
#include "unwind/lookup.h"

bool walk_is_code(const struct walk *walk, uint64_t address) {
  const struct unwind_map *map = unwinder_map_at(walk->unwinder, address & ~walk->signature_mask);
  return map && map->executable;
}

static struct unwind_frame *blank(struct unwind_frame *caller, enum unwind_method method) {
  *caller = (struct unwind_frame){.method = method};
  return caller;
}

/* Undoes a call that has done nothing since. */
static bool undo_call(struct walk *walk, struct unwind_frame *caller) {
  const struct arch *arch = walk->arch;
  struct registers *registers = &caller->registers;
  *registers = walk->frame.registers;
  if (!walk->frame.interrupted || !register_known(registers, arch->sp)) return false;
  if (arch->lr == REGISTER_NONE) {
    if (!walk_read_word(walk, registers->value[arch->sp], &registers->pc)) return false;
    registers->value[arch->sp] += arch->word_size;
  } else {
    if (!register_known(registers, arch->lr)) return false;
    registers->pc = registers->value[arch->lr] & ~walk->signature_mask;
  }
  registers->known &= arch->callee_saved | UINT32_C(1) << arch->sp;
  return walk_is_code(walk, registers->pc);
}

/* The module whose code the frame is in, if any. */
static struct region *module_of_frame(struct walk *walk) {
  struct address_space *space = &walk->unwinder->space;
  struct region *region = address_space_find(space, frame_address(walk->arch, &walk->frame));
  return region && region_module(space, region, walk->memory) ? region : NULL;
}

/* With a link register, a PLT entry leaves the stack alone. Its header's few instructions do not.
 */
static bool is_in_plt_entry(struct walk *walk) {
  enum { PLT_HEADER_SIZE = 32, ARM_PLT_HEADER_SIZE = 20 };
  const struct region *region = module_of_frame(walk);
  GElf_Shdr plt;
  if (walk->arch->lr == REGISTER_NONE || !region ||
      !elf_image_find_section(region->module->image, ".plt", &plt))
    return false;
  uint64_t into = frame_address(walk->arch, &walk->frame) - region->bias - plt.sh_addr;
  return into < plt.sh_size &&
         into >= (walk->arch->id == ARCH_ARM ? ARM_PLT_HEADER_SIZE : PLT_HEADER_SIZE);
}

static const struct cached_rules *rules_of_caller(struct walk *walk, uint64_t pc) {
  return unwinder_rules(walk->unwinder, walk->memory, pc & ~walk->signature_mask, false);
}

/* On ARM and AArch64 the frame record may lie anywhere in the frame, so it gives only a lower bound
 * for the caller's sp. A caller with rules says where its own record is, and that fixes its sp. */
static uint64_t raise_sp(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp) {
  const struct cached_rules *rules = rules_of_caller(walk, pc);
  uint64_t exact = fp - (uint64_t)rules->fp_offset;
  return rules->shape == SHAPE_FROM_SP && rules->saves_fp && exact > sp ? exact : sp;
}

static bool follow_frame_pointer(struct walk *walk, struct unwind_frame *caller) {
  const struct arch *arch = walk->arch;
  const struct registers *registers = &walk->frame.registers;
  if (arch->id == ARCH_MIPS64 || !register_known(registers, arch->fp) ||
      !register_known(registers, arch->sp))
    return false;
  /* The caller's sp is above this record, so the next one has to rise. */
  uint64_t record = registers->value[arch->fp], sp = record + 2 * arch->word_size, fp, pc;
  if (record % arch->word_size || record < registers->value[arch->sp] ||
      !walk_read_word(walk, record, &fp) || !walk_read_word(walk, record + arch->word_size, &pc) ||
      !walk_is_code(walk, pc))
    return false;
  caller->registers.pc = pc;
  register_set(&caller->registers, arch->fp, fp);
  register_set(&caller->registers, arch->sp,
               arch->lr == REGISTER_NONE ? sp : raise_sp(walk, pc, sp, fp));
  return true;
}

bool walk_fall_back(struct walk *walk, struct unwind_frame *caller) {
  const struct unwind_fallbacks *more = &walk->fallbacks;
  /* A call to a bad address faults before anything has run. */
  uint64_t pc = walk->frame.registers.pc;
  bool never_ran =
      !walk_is_code(walk, pc) && (unwinder_map_at(walk->unwinder, pc) ||
                                  memory_read(walk->memory, pc, &(char){0}, 1) != READ_OK);
  if ((never_ran || is_in_plt_entry(walk)) && undo_call(walk, blank(caller, METHOD_ANALYSIS)))
    return true;
  if (more->analyse && more->analyse(more->context, walk, blank(caller, METHOD_ANALYSIS)))
    return true;
  /* A module's stub is likely to have no frame, if undoing the call leads to code with rules. The
   * frame pointer would then be its caller's, and following it would skip that caller. */
  if (!walk->no_guesses && module_of_frame(walk) && undo_call(walk, blank(caller, METHOD_SCAN)) &&
      rules_of_caller(walk, caller->registers.pc)->id)
    return true;
  if (follow_frame_pointer(walk, blank(caller, METHOD_FRAME_POINTER))) return true;
  return !walk->no_guesses && more->scan &&
         more->scan(more->context, walk, blank(caller, METHOD_SCAN));
}
