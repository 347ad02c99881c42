#include "copy/slice.h"

enum { MAX_STEPS = 400, MAX_WAYPOINTS = 8, MAX_OTHER_FRAMES = 64 };

struct slicer {
  struct code *code;
  const struct rewinder *rewinder;
  const struct slice_request *request;
  struct slice *slice;
  bool stepping; /* Trust no reading of the code: step back through every instruction. */
  bool refuted;  /* A load was found that cannot be the one. */
  unsigned steps;
};

/* Where the byte has been followed to. `position` may lie before `station`, by reading alone. */
struct cursor {
  struct position position;
  struct station station;
  bool ahead;
  struct passage passage; /* From the position to the station. */
  /* Places to stop at on the way back, where a loop could run the position again. */
  struct registers waypoints[MAX_WAYPOINTS];
  unsigned waypoint_count;
  unsigned below, above;
  bool altered, doubtful, left_function;
};

static bool same_frame(const struct arch *arch, const struct registers *expected,
                       const struct registers *actual) {
  return expected->pc == actual->pc && (!register_known(expected, arch->sp) ||
                                        expected->value[arch->sp] == actual->value[arch->sp]);
}

/* Goes back to the last of several places. `chosen` is `count` if that cannot be done. */
static enum status rewind_to(struct slicer *slicer, struct cursor *cursor,
                             const struct registers *const *places, unsigned count,
                             unsigned *chosen) {
  uint64_t pcs[FLOW_MAX_SOURCES];
  for (unsigned i = 0; i < count; i++) pcs[i] = places[i]->pc;
  const struct rewinder *rewinder = slicer->rewinder;
  bool done = true;
  for (unsigned tries = 0; tries < MAX_OTHER_FRAMES; tries++) {
    TRY(rewinder->back_to(rewinder->context, &cursor->station, pcs, count, &done));
    if (!done) break;
    for (*chosen = 0; *chosen < count; ++*chosen)
      if (same_frame(slicer->code->arch, places[*chosen], &cursor->station.stop.registers))
        return STATUS_OK;
  }
  *chosen = count;
  return STATUS_OK;
}

/* The same, by way of the waypoints. Then the cursor is at the station. */
static enum status travel(struct slicer *slicer, struct cursor *cursor,
                          const struct registers *const *places, unsigned count, unsigned *chosen) {
  *chosen = 0;
  for (unsigned i = 0; i < cursor->waypoint_count && !*chosen; i++)
    TRY(rewind_to(slicer, cursor, &(const struct registers *){&cursor->waypoints[i]}, 1, chosen));
  if (*chosen)
    *chosen = count;
  else
    TRY(rewind_to(slicer, cursor, places, count, chosen));
  cursor->ahead = false;
  cursor->waypoint_count = 0;
  cursor->passage = (struct passage){0};
  return STATUS_OK;
}

/* Brings the station to the position, which then has every register. */
static enum status catch_up(struct slicer *slicer, struct cursor *cursor, bool *done) {
  unsigned chosen = 0;
  const struct registers *place = &cursor->position.registers;
  if (cursor->ahead) TRY(travel(slicer, cursor, &place, 1, &chosen));
  cursor->position.registers = cursor->station.stop.registers;
  *done = !chosen;
  return STATUS_OK;
}

/* All of a load counts, with its margins: what is found for one byte is kept for its neighbours. */
static bool overwritten(const struct passage *passage, uint64_t address, unsigned size) {
  for (unsigned i = 0; i < passage->store_count; i++)
    if (address + size + MARGIN - passage->stores[i].address <
        passage->stores[i].size + size + 2 * MARGIN)
      return true;
  return passage->stores_elsewhere;
}

static enum status follow(struct slicer *slicer, struct cursor *cursor);

static enum status end_computed(struct slicer *slicer, struct cursor *cursor) {
  bool done = true;
  if (slicer->request->locate && cursor->left_function) TRY(catch_up(slicer, cursor, &done));
  *slicer->slice = (struct slice){done ? SLICE_COMPUTED : SLICE_UNKNOWN, cursor->station,
                                  .left_function = cursor->left_function};
  return STATUS_OK;
}

static enum status follow_load(struct slicer *slicer, struct cursor *cursor,
                               const struct insn *insn, unsigned offset) {
  const struct arch *arch = slicer->code->arch;
  const struct slice_request *request = slicer->request;
  struct position slot;
  uint64_t address;
  for (bool done = true;;) {
    if (!slicer->stepping && flow_is_reload(slicer->code, insn, &cursor->position, offset, &slot)) {
      cursor->position = slot;
      return follow(slicer, cursor);
    }
    bool known = operand_address(arch, &insn->load, &cursor->position.registers, &address);
    address += offset;
    /* What a store to the byte's own place has kept of it cannot have been overwritten before. */
    if (known && (address == request->address ||
                  !overwritten(&cursor->passage, address - offset, insn->load.size)))
      break;
    if (!cursor->ahead) return STATUS_OK;
    TRY(catch_up(slicer, cursor, &done));
    if (!done) return STATUS_OK;
  }

  if (!cursor->ahead && cursor->station.moment.pc != request->station.moment.pc) {
    const struct moment seen = cursor->station.moment;
    cursor->station.moment = moment_at(arch, &cursor->station.stop, insn);
    cursor->station.moment.lead = seen.lead;
    cursor->station.moment.run = seen.run;
    cursor->station.moment.step = seen.step;
  }
  uint8_t loaded;
  enum status status =
      slicer->rewinder->read(slicer->rewinder->context, &cursor->station, address, &loaded, 1);
  if (status == STATUS_DEFERRED && cursor->ahead) {
    /* A forward run keeps only what the instruction at a station loads. */
    bool done = true;
    TRY(catch_up(slicer, cursor, &done));
    return done ? follow_load(slicer, cursor, insn, offset) : STATUS_OK;
  }
  TRY(status);
  if (loaded != request->value && address != request->address) {
    if (cursor->altered || cursor->doubtful) return end_computed(slicer, cursor);
    slicer->refuted = true;
    return STATUS_OK;
  }
  *slicer->slice = (struct slice){SLICE_LOADED,    cursor->station,       address,
                                  *insn,           cursor->below,         cursor->above,
                                  cursor->altered, cursor->left_function, offset};
  return STATUS_OK;
}

static enum status follow_input(struct slicer *slicer, struct cursor *cursor,
                                const struct insn *insn, unsigned place, unsigned byte) {
  if (place == PLACE_NONE) return end_computed(slicer, cursor);
  if (place == PLACE_MEMORY) return follow_load(slicer, cursor, insn, byte);
  cursor->position.place = place;
  cursor->position.byte = byte;
  return follow(slicer, cursor);
}

/* Whether a register that may be the byte's source is known to hold something else. */
static bool ruled_out(const struct slicer *slicer, const struct cursor *cursor, unsigned place,
                      unsigned byte) {
  const struct registers *registers = &cursor->position.registers;
  return !cursor->altered && register_known(registers, place) && byte < sizeof(uint64_t) &&
         (uint8_t)(registers->value[place] >> 8 * byte) != slicer->request->value;
}

/* Whether an input is a byte of a tag or a mask that can leave the other input as it was. */
static bool is_neutral(const struct cursor *cursor, unsigned place, unsigned byte) {
  const struct registers *registers = &cursor->position.registers;
  return register_known(registers, place) && byte < sizeof(uint64_t) &&
         (uint8_t)((registers->value[place] >> 8 * byte) + 1) <= 1;
}

/* Finds which inputs of an `and` are zero, and so let nothing of the other through. */
static enum status find_zeros(struct slicer *slicer, struct cursor *cursor, const struct insn *insn,
                              const unsigned places[2], const unsigned bytes[2], bool zero[2],
                              bool *done) {
  const struct registers *registers = &cursor->position.registers;
  TRY(catch_up(slicer, cursor, done));
  for (unsigned i = 0; i < 2 && *done; i++) {
    uint8_t byte = 1;
    uint64_t address;
    if (register_known(registers, places[i]))
      byte = registers->value[places[i]] >> 8 * bytes[i];
    else if (places[i] == PLACE_MEMORY &&
             operand_address(slicer->code->arch, &insn->load, registers, &address))
      TRY(slicer->rewinder->read(slicer->rewinder->context, &cursor->station, address + bytes[i],
                                 &byte, 1));
    zero[i] = !byte;
  }
  return STATUS_OK;
}

/* An instruction with two inputs: tries each that could lead to a load. */
static enum status follow_either(struct slicer *slicer, struct cursor *cursor,
                                 const struct insn *insn, const struct lane *lane,
                                 unsigned offset) {
  const struct slice_request *request = slicer->request;
  const unsigned places[] = {lane->from, lane->other};
  const unsigned bytes[] = {lane->from_byte + offset, lane->other_byte + offset};
  bool combines = lane->kind == LANE_MERGE || lane->kind == LANE_ALTER;
  for (unsigned i = 0; i < 2 && combines; i++)
    if (flow_input_is_zero(slicer->code, insn, &cursor->position, places[!i], bytes[!i]))
      return follow_input(slicer, cursor, insn, places[i], bytes[i]);
  const bool stops = combines && !(request->follow &
                                   (lane->kind == LANE_MERGE ? PROSPECT_MERGED : PROSPECT_ALTERED));
  if (stops && !request->locate) return end_computed(slicer, cursor);

  unsigned prospects[2];
  for (unsigned i = 0; i < 2; i++)
    prospects[i] = flow_input_prospects(slicer->code, insn, &cursor->position, places[i], bytes[i]);
  if (request->locate && lane->kind == LANE_MERGE) {
    bool done;
    TRY(catch_up(slicer, cursor, &done));
    if (!done) return STATUS_OK;
    /* Where the value is itself 0 or 0xff, both may look neutral: the one that is loaded is not. */
    const unsigned first = !(prospects[0] & PROSPECT_LOADED);
    for (unsigned i = first, tried = 0; tried < 2; i = !i, tried++) {
      if (!is_neutral(cursor, places[!i], bytes[!i]) ||
          ruled_out(slicer, cursor, places[i], bytes[i]))
        continue;
      cursor->doubtful = true;
      return follow_input(slicer, cursor, insn, places[i], bytes[i]);
    }
  }
  if (stops) return end_computed(slicer, cursor);

  bool zero[2] = {false, false}, done = true;
  if (insn->masks) TRY(find_zeros(slicer, cursor, insn, places, bytes, zero, &done));
  if (!done) return STATUS_OK;

  struct cursor *branch = malloc(sizeof *branch);
  if (!branch) return STATUS_NO_MEMORY;
  enum status status = STATUS_OK;
  bool unknown = false, found = false;
  for (unsigned i = 0; i < 2 && status == STATUS_OK && !found; i++) {
    if (zero[!i] || !(prospects[i] & (PROSPECT_LOADED | request->follow)) ||
        (!combines && ruled_out(slicer, cursor, places[i], bytes[i])))
      continue;
    *branch = *cursor;
    branch->altered |= combines;
    branch->doubtful = true;
    slicer->slice->kind = SLICE_UNKNOWN;
    status = follow_input(slicer, branch, insn, places[i], bytes[i]);
    found = slicer->slice->kind == SLICE_LOADED;
    unknown |= slicer->slice->kind == SLICE_UNKNOWN;
  }
  free(branch);
  if (status != STATUS_OK || found) return status;
  slicer->slice->kind = SLICE_UNKNOWN;
  return unknown ? STATUS_OK : end_computed(slicer, cursor);
}

static enum status follow_shift(struct slicer *slicer, struct cursor *cursor,
                                const struct insn *insn, const struct lane *lane, unsigned offset) {
  const struct registers *registers = &cursor->position.registers;
  if (!(flow_input_prospects(slicer->code, insn, &cursor->position, lane->from, lane->from_byte) &
        PROSPECT_LOADED))
    return end_computed(slicer, cursor);
  bool done = true;
  if (!register_known(registers, lane->other)) TRY(catch_up(slicer, cursor, &done));
  if (!done || !register_known(registers, lane->other)) return STATUS_OK;
  unsigned bits = registers->value[lane->other] % (lane->size == 8 ? 64 : 32);
  if (bits % 8 || offset + bits / 8 >= lane->size) return end_computed(slicer, cursor);
  cursor->below = cursor->above = 0;
  return follow_input(slicer, cursor, insn, lane->from, lane->from_byte + offset + bits / 8);
}

/* The cursor stands before `insn`, which wrote the byte `offset` bytes into `lane`. */
static enum status follow_lane(struct slicer *slicer, struct cursor *cursor,
                               const struct insn *insn, const struct lane *lane, unsigned offset) {
  if (!insn->operation) return STATUS_OK;
  if (!lane || lane->kind == LANE_ZERO) return end_computed(slicer, cursor);
  if (cursor->below > offset) cursor->below = offset;
  if (cursor->above > lane->size - 1U - offset) cursor->above = lane->size - 1U - offset;
  /* An earlier lane may have taken some of this one's bytes. */
  if (lane > insn->lanes && lane[-1].to == lane->to &&
      (unsigned)(lane[-1].to_byte - lane->to_byte) < lane->size)
    cursor->below = cursor->above = 0;
  if (lane->kind == LANE_SHIFT) return follow_shift(slicer, cursor, insn, lane, offset);
  if (lane->kind != LANE_MOVE) return follow_either(slicer, cursor, insn, lane, offset);
  return follow_input(slicer, cursor, insn, lane->from, lane->from_byte + offset);
}

/* Asks the recording what ran before the position. `source` is that, if it wrote the byte. */
static enum status step_back(struct slicer *slicer, struct cursor *cursor, struct insn *insn,
                             struct source *source, bool *done) {
  TRY(catch_up(slicer, cursor, done));
  if (*done) TRY(slicer->rewinder->back_one(slicer->rewinder->context, &cursor->station, done));
  struct position *position = &cursor->position;
  position->registers = cursor->station.stop.registers;
  position->call_count = 0;
  *done = *done && code_insn_at(slicer->code, position->registers.pc, insn);
  if (!*done) return STATUS_OK;
  cursor->left_function |= insn->flow == FLOW_CALL || insn->flow == FLOW_RETURN;
  uint64_t stored;
  bool writes = insn->written & place_bit(position->place);
  if (position->place == PLACE_MEMORY &&
      operand_address(slicer->code->arch, &insn->store, &position->registers, &stored))
    writes = position->byte - stored < insn->store.size;
  *source = (struct source){writes ? SOURCE_INSN : SOURCE_UNKNOWN, insn, *position};
  return STATUS_OK;
}

/* Whether a source may have run again between the position and the station. */
static bool may_recur(struct slicer *slicer, const struct address_set *passed,
                      const struct sources *sources) {
  for (unsigned i = 0; i < sources->count; i++) {
    const struct position *position = &sources->items[i].position;
    const struct function *function = code_function(slicer->code, position->registers.pc);
    if (address_set_has(passed, position->registers.pc) ||
        (position->call_count && function && address_set_has(passed, function->start)))
      return true;
  }
  return false;
}

/* Moves the cursor to before the source that it came from. Clears `done` if that is not known. */
static enum status choose_source(struct slicer *slicer, struct cursor *cursor,
                                 struct sources *sources, struct source *source, bool *done) {
  struct address_set passed = cursor->passage.addresses;
  struct passage passage = cursor->passage;
  passage.addresses = (struct address_set){0};
  flow_sources(slicer->code, &cursor->position, sources, &passage);
  *source = (struct source){SOURCE_UNKNOWN, NULL, cursor->position};
  for (unsigned i = 0; i < sources->count; i++)
    if (sources->items[i].kind == SOURCE_UNKNOWN &&
        sources->items[i].position.registers.pc == cursor->position.registers.pc)
      return STATUS_OK;

  if (cursor->ahead && may_recur(slicer, &passed, sources)) {
    *done = cursor->waypoint_count < MAX_WAYPOINTS;
    if (!*done) return STATUS_OK;
    cursor->waypoints[cursor->waypoint_count++] = cursor->position.registers;
  } else {
    for (unsigned i = 0; i < COUNT_OF(passed.bits); i++)
      passage.addresses.bits[i] |= passed.bits[i];
  }
  cursor->passage = passage;
  cursor->ahead = true;

  unsigned chosen = 0;
  if (sources->count > 1) {
    const struct registers *places[FLOW_MAX_SOURCES];
    for (unsigned i = 0; i < sources->count; i++) places[i] = &sources->items[i].position.registers;
    TRY(travel(slicer, cursor, places, sources->count, &chosen));
    *done = chosen < sources->count;
    if (!*done) return STATUS_OK;
    sources->items[chosen].position.registers = cursor->station.stop.registers;
  }
  *source = sources->items[chosen];
  cursor->position = source->position;
  cursor->left_function |= source->kind == SOURCE_PASSED;
  return STATUS_OK;
}

/* The instruction at the position runs between it and anything earlier. */
static void pass_position(const struct slicer *slicer, struct cursor *cursor) {
  struct passage *passage = &cursor->passage;
  const struct registers *registers = &cursor->position.registers;
  const struct insn *insn = code_module_insn(slicer->code, registers->pc);
  if (!cursor->ahead) return;
  address_set_add(&passage->addresses, registers->pc);
  if (insn && insn->flow != FLOW_CALL)
    passage_add_store(passage, slicer->code->arch, insn, registers);
}

static enum status follow(struct slicer *slicer, struct cursor *cursor) {
  const struct slice_request *request = slicer->request;
  struct sources *sources = malloc(sizeof *sources);
  enum status status = sources ? STATUS_OK : STATUS_NO_MEMORY;
  struct source source = {SOURCE_UNKNOWN, .insn = NULL};
  struct insn stepped;
  bool done = true, hopeless = false;
  while (status == STATUS_OK && done && source.kind != SOURCE_INSN) {
    done = slicer->steps++ < MAX_STEPS;
    source.kind = SOURCE_UNKNOWN;
    if (done && !slicer->stepping) {
      flow_sources(slicer->code, &cursor->position, sources, NULL);
      hopeless = !request->locate &&
                 (sources->countless ||
                  (sources->count > 1 && !(flow_prospects(slicer->code, &cursor->position) &
                                           (PROSPECT_LOADED | request->follow))));
      if (hopeless) break;
      pass_position(slicer, cursor);
      status = choose_source(slicer, cursor, sources, &source, &done);
    }
    if (status == STATUS_OK && done && source.kind == SOURCE_UNKNOWN)
      status = step_back(slicer, cursor, &stepped, &source, &done);
  }
  free(sources);
  if (status != STATUS_OK || !done) return status;
  if (hopeless) return end_computed(slicer, cursor);
  unsigned offset = 0;
  const struct lane *lane = source_lane(slicer->code->arch, &source, &offset);
  return follow_lane(slicer, cursor, source.insn, lane, offset);
}

enum status slice_follow(struct code *code, const struct rewinder *rewinder,
                         const struct slice_request *request, struct slice *slice) {
  struct slicer slicer = {code, rewinder, request, slice, .stepping = false};
  const struct lane *lane = insn_lane(request->store, PLACE_MEMORY, request->offset);
  for (;; slicer.stepping = true, slicer.steps = 0) {
    struct cursor cursor = {.position.registers = request->station.stop.registers,
                            .station = request->station,
                            .below = INSN_MAX_ACCESS,
                            .above = INSN_MAX_ACCESS};
    slice->kind = SLICE_UNKNOWN;
    TRY(follow_lane(&slicer, &cursor, request->store, lane,
                    lane ? request->offset - lane->to_byte : 0));
    if (slice->kind != SLICE_UNKNOWN || !slicer.refuted || slicer.stepping) return STATUS_OK;
  }
}
