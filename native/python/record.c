/* The target for gdb's `record full`, and its place in gdb's own numbering. */
#include "python/target.h"

#include "record/gdb_log.h"
#include "record/playback.h"

/* What is read is kept for good, so Ctrl-C must wait until it has been. */
static enum read_status read_regardless(void *read, uint64_t address, void *buffer, size_t size) {
  struct memory memory = memory_from_callable(read);
  enum read_status status;
  bool interrupted = false;
  while ((status = memory_read(&memory, address, buffer, size)) == READ_CANCELLED &&
         PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
    PyErr_Clear();
    interrupted = true;
  }
  PyErr_Clear();
  if (interrupted) PyErr_SetInterrupt();
  return status;
}

static unsigned general_number(const struct arch *arch, const char *name) {
  if (!strcmp(name, "eflags")) return X86_FLAGS;
  if (!strcmp(name, arch->word_size == 8 ? "fs_base" : "gs_base")) return X86_THREAD_BASE;
  return arch_register_named(arch, name);
}

static struct slot slot_named(const struct arch *arch, const char *name) {
  if (!strcmp(name, arch->pc_name))
    return (struct slot){offsetof(struct register_file, general.pc), sizeof(uint64_t)};
  unsigned number = general_number(arch, name);
  if (number != REGISTER_NONE) return (struct slot){general_offset(number), sizeof(uint64_t)};
  /* gdb keeps the upper halves of x86's wider vectors apart, as ymm0h and zmm0h. */
  size_t letters = strcspn(name, "0123456789");
  char *rest;
  number = strtoul(name + letters, &rest, 10);
  bool vector = letters == 1 ? strchr("vz", *name) != NULL : !strncmp(name + 1, "mm", 2);
  if (!vector || rest == name + letters || number >= PLACE_MEMORY - PLACE_VECTOR)
    return (struct slot){0};
  unsigned byte = !*rest ? 0 : *name == 'y' ? 16 : 32;
  return (struct slot){vector_offset(number) + byte, VECTOR_BYTES - byte};
}

static bool parse_register(PyObject *item, struct log *log, struct slot *slot) {
  const char *name, *value;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(item, "sy#", &name, &value, &size)) return false;
  *slot = slot_named(log->arch, name);
  if (size < slot->size) slot->size = size;
  memcpy((uint8_t *)&log->last + slot->offset, value, slot->size);
  unsigned number = general_number(log->arch, name);
  if (size && number != REGISTER_NONE) log->last.general.known |= UINT32_C(1) << number;
  return true;
}

static bool parse_map(PyObject *item, struct final_map *map) {
  unsigned long long start, end, offset, identity;
  int shared, is_code;
  const char *path;
  if (!PyArg_ParseTuple(item, "KKKpp(Ky)", &start, &end, &offset, &shared, &is_code, &identity,
                        &path))
    return false;
  *map = (struct final_map){{start, end}, offset, shared, is_code, {identity, path}};
  return true;
}

static bool parse_descriptor(PyObject *item, struct final_descriptor *descriptor) {
  unsigned long long identity;
  if (!PyArg_ParseTuple(item, "i(Ky)", &descriptor->fd, &identity, &descriptor->file.path))
    return false;
  descriptor->file.identity = identity;
  return true;
}

static PyObject *create(const struct log_query *query, struct log *log, long long current,
                        struct playback_description *description) {
  enum status status = gdb_log_copy(query, log);
  description->position = log->steps.count - 1;
  if (status == STATUS_OK && (current < 0 || log_find(log, current, &description->position)))
    return target_to_object(playback_create(log, description), description->memory.context);
  log_deinit(log);
  return status == STATUS_NO_MEMORY ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *record_target(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *name;
  PyObject *read, *registers, *maps, *descriptors;
  struct playback_description description = {0};
  struct log_query query = {0};
  long long current;
  if (!PyArg_ParseTuple(arguments, "siO(IIL)O!O!O!", &name, &description.thread, &read,
                        &query.lowest, &query.count, &current, &PyList_Type, &registers,
                        &PyList_Type, &maps, &PyList_Type, &descriptors))
    return NULL;
  struct convention convention;
  struct log log = {.arch = searchable_arch(name, &convention)};
  if (!log.arch) return NULL;
  description.memory = (struct memory){read_regardless, read};

  struct final_state *final = &description.final;
  query.slot_count = PyList_Size(registers);
  final->map_count = PyList_Size(maps);
  final->descriptor_count = PyList_Size(descriptors);
  struct slot *slots = calloc(query.slot_count + 1, sizeof *slots);
  struct final_map *mapped = calloc(final->map_count + 1, sizeof *mapped);
  struct final_descriptor *opened = calloc(final->descriptor_count + 1, sizeof *opened);
  bool ok = slots && mapped && opened;
  if (!ok) PyErr_NoMemory();
  for (size_t i = 0; ok && i < query.slot_count; i++)
    ok = parse_register(PyList_GetItem(registers, (Py_ssize_t)i), &log, &slots[i]);
  for (size_t i = 0; ok && i < final->map_count; i++)
    ok = parse_map(PyList_GetItem(maps, (Py_ssize_t)i), &mapped[i]);
  for (size_t i = 0; ok && i < final->descriptor_count; i++)
    ok = parse_descriptor(PyList_GetItem(descriptors, (Py_ssize_t)i), &opened[i]);
  query.slots = slots;
  final->maps = mapped;
  final->descriptors = opened;
  PyObject *result = ok ? create(&query, &log, current, &description) : NULL;
  free(slots);
  free(mapped);
  free(opened);
  return result;
}

static PyObject *record_numbers(PyObject *module, PyObject *object) {
  (void)module;
  struct target *target = target_from_object(object);
  if (!target) return NULL;
  const struct log *log = playback_log(target);
  PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(log->steps.count * 4));
  for (size_t i = 0; bytes && i < log->steps.count; i++)
    memcpy(PyBytes_AsString(bytes) + 4 * i, &log->steps.items[i].number, 4);
  return Py_BuildValue("NN", bytes, PyBool_FromLong(log->numbers_next));
}

static PyObject *record_position(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *object;
  Py_ssize_t position = -1;
  struct target *target =
      PyArg_ParseTuple(arguments, "O|n", &object, &position) ? target_from_object(object) : NULL;
  if (!target) return NULL;
  if ((size_t)position <= log_end(playback_log(target))) playback_set_position(target, position);
  return PyLong_FromSize_t(playback_position(target));
}

int bind_record(PyObject *module) {
  static PyMethodDef functions[] = {{"record_target", record_target, METH_VARARGS, NULL},
                                    {"record_numbers", record_numbers, METH_O, NULL},
                                    {"record_position", record_position, METH_VARARGS, NULL},
                                    {0}};
  if (PyModule_AddIntMacro(module, FIRST_STEP_EVENT) < 0) return -1;
  return PyModule_AddFunctions(module, functions);
}
