/* _native.Unwinder. */
#include "python/unwinder.h"

#include "symbols/demangle.h"
#include "unwind/analysis/fallbacks.h"
#include "unwind/block_cache.h"
#include "vector.h"

typedef struct {
  PyObject base;
  struct unwinder *unwinder;
  struct analyser *analyser;
  bool busy; /* In a call that may run Python code, which must not come back in. */
} Unwinder;

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {"arch", NULL};
  const char *name;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "s", names, &name)) return NULL;
  const struct arch *arch = arch_named(name);
  if (!arch) return PyErr_Format(PyExc_ValueError, "no architecture is called %s", name);
  Unwinder *self = (Unwinder *)PyType_GenericAlloc(type, 0);
  if (!self || ((self->unwinder = unwinder_create(arch)) && (self->analyser = analyser_create())))
    return (PyObject *)self;
  Py_DECREF(self);
  return PyErr_NoMemory();
}

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  unwinder_destroy(((Unwinder *)self)->unwinder);
  analyser_destroy(((Unwinder *)self)->analyser);
  PyObject_Free(self);
  Py_DECREF(type);
}

struct unwinder *unwinder_from_object(PyObject *object) {
  if (PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) != (void *)destroy)
    PyErr_SetString(PyExc_TypeError, "expected an Unwinder");
  else if (((Unwinder *)object)->busy)
    PyErr_SetString(PyExc_RuntimeError, "the Unwinder was used from inside its own read");
  else
    return ((Unwinder *)object)->unwinder;
  return NULL;
}

/* A call that reads the target. */
struct call {
  Unwinder *self;
  struct block_cache cache;
  struct memory memory;
};

static struct unwinder *enter(struct call *call, PyObject *self, PyObject *read) {
  struct unwinder *unwinder = unwinder_from_object(self);
  if (!unwinder) return NULL;
  call->self = (Unwinder *)self;
  call->self->busy = true;
  call->memory = block_cache_init(&call->cache, memory_from_callable(read));
  return unwinder;
}

/* False if `read` raised. */
static bool leave(struct call *call) {
  call->self->busy = false;
  return !PyErr_Occurred();
}

/* Names that are not general registers are ignored. 0, or -1 with an exception set. */
static int registers_from_dict(const struct arch *arch, PyObject *dict,
                               struct registers *registers) {
  *registers = (struct registers){0};
  PyObject *pc = PyDict_Check(dict) ? PyDict_GetItemString(dict, "pc") : NULL;
  if (!pc) {
    PyErr_SetString(PyExc_ValueError, "the registers must be a dict with a pc");
    return -1;
  }
  registers->pc = PyLong_AsUnsignedLongLongMask(pc) & arch_word_mask(arch);
  for (unsigned i = 0; i < arch->register_count && !PyErr_Occurred(); i++) {
    PyObject *value = PyDict_GetItemString(dict, arch->register_names[i]);
    if (value)
      register_set(registers, i, PyLong_AsUnsignedLongLongMask(value) & arch_word_mask(arch));
  }
  return PyErr_Occurred() ? -1 : 0;
}

/* Clears `*dict` on failure. */
static void put_number(PyObject **dict, const char *key, uint64_t number) {
  PyObject *value = *dict ? PyLong_FromUnsignedLongLong(number) : NULL;
  if (!value || PyDict_SetItemString(*dict, key, value) < 0) Py_CLEAR(*dict);
  Py_XDECREF(value);
}

static PyObject *registers_to_dict(const struct arch *arch, const struct registers *registers) {
  PyObject *dict = PyDict_New();
  put_number(&dict, "pc", registers->pc);
  for (unsigned i = 0; i < arch->register_count; i++)
    if (register_known(registers, i))
      put_number(&dict, arch->register_names[i], registers->value[i]);
  return dict;
}

static PyObject *path_or_none(const char *path) {
  if (!path) Py_RETURN_NONE;
  return PyUnicode_DecodeFSDefault(path);
}

static PyObject *register_names(PyObject *self, PyObject *Py_UNUSED(args)) {
  const struct arch *arch = unwinder_arch(((Unwinder *)self)->unwinder);
  PyObject *names = PyList_New(0);
  for (unsigned i = 0; names && i < arch->register_count; i++)
    list_append(&names, PyUnicode_FromString(arch->register_names[i]));
  return names;
}

/* The path is borrowed from an object that is added to `*paths`. */
static bool parse_map(PyObject *item, PyObject **paths, struct unwind_map *map) {
  unsigned long long start, end, offset;
  int executable;
  PyObject *path, *bytes = NULL;
  PyObject *fields = PySequence_Tuple(item);
  bool good = fields &&
              PyArg_ParseTuple(fields, "KKKpO", &start, &end, &offset, &executable, &path) &&
              (path == Py_None || PyUnicode_FSConverter(path, &bytes));
  Py_XDECREF(fields);
  if (!good) return false;
  *map = (struct unwind_map){start,      end,  offset, bytes ? PyBytes_AsString(bytes) : NULL,
                             executable, false};
  if (bytes) list_append(paths, bytes);
  return *paths;
}

static PyObject *sync_maps(PyObject *self, PyObject *sequence) {
  PyObject *items = PySequence_Tuple(sequence), *paths = items ? PyList_New(0) : NULL;
  size_t count = paths ? (size_t)PyTuple_Size(items) : 0;
  struct unwind_map *maps = calloc(count + 1, sizeof *maps);
  bool good = paths && (maps || PyErr_NoMemory());
  for (size_t i = 0; good && i < count; i++)
    good = parse_map(PyTuple_GetItem(items, (Py_ssize_t)i), &paths, &maps[i]);
  struct unwinder *unwinder = good ? unwinder_from_object(self) : NULL;
  good = unwinder && (unwinder_sync(unwinder, maps, count) || PyErr_NoMemory());
  free(maps);
  Py_XDECREF(paths);
  Py_XDECREF(items);
  return good ? Py_NewRef(Py_None) : NULL;
}

static PyObject *add_symfile(PyObject *self, PyObject *args) {
  unsigned long long start, end;
  PyObject *path;
  struct unwinder *unwinder = unwinder_from_object(self);
  if (!unwinder || !PyArg_ParseTuple(args, "KKO&", &start, &end, PyUnicode_FSConverter, &path))
    return NULL;
  bool done = unwinder_map(unwinder,
                           &(struct unwind_map){start, end, 0, PyBytes_AsString(path), true, true});
  Py_DECREF(path);
  return done ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *target_moved(PyObject *self, PyObject *Py_UNUSED(args)) {
  struct unwinder *unwinder = unwinder_from_object(self);
  if (!unwinder) return NULL;
  unwinder_target_moved(unwinder);
  analyser_target_moved(((Unwinder *)self)->analyser);
  Py_RETURN_NONE;
}

static PyObject *map_at(PyObject *self, PyObject *args) {
  unsigned long long address;
  if (!PyArg_ParseTuple(args, "K", &address)) return NULL;
  const struct unwind_map *map = unwinder_map_at(((Unwinder *)self)->unwinder, address);
  if (!map) Py_RETURN_NONE;
  return Py_BuildValue("KKKNN", map->start, map->end, map->offset, PyBool_FromLong(map->executable),
                       path_or_none(map->path));
}

static struct unwinder *enter_at(struct call *call, PyObject *self, PyObject *args,
                                 unsigned long long *address) {
  PyObject *read;
  return PyArg_ParseTuple(args, "OK", &read, address) ? enter(call, self, read) : NULL;
}

static PyObject *function(PyObject *self, PyObject *args) {
  static const char *const SOURCES[] = {
      [RULES_MODULE] = "module", [RULES_SYMFILE] = "symfile", [RULES_REGISTERED] = "registered"};
  struct call call;
  unsigned long long address;
  uint64_t start, end;
  struct unwinder *unwinder = enter_at(&call, self, args, &address);
  if (!unwinder) return NULL;
  enum rule_source source = unwinder_function(unwinder, &call.memory, address, &start, &end);
  if (!leave(&call)) return NULL;
  return source ? Py_BuildValue("KKs", start, end, SOURCES[source]) : Py_NewRef(Py_None);
}

static PyObject *place(PyObject *self, PyObject *args) {
  struct call call;
  unsigned long long address;
  struct unwind_place place;
  struct unwinder *unwinder = enter_at(&call, self, args, &address);
  if (!unwinder) return NULL;
  unwinder_place(unwinder, &call.memory, address, &place);
  if (!leave(&call)) return NULL;
  char *demangled = place.function ? demangle(place.function) : NULL;
  PyObject *name = text_or_none(demangled ? demangled : place.function);
  free(demangled);
  return Py_BuildValue("NKNK", path_or_none(place.module), place.relative, name,
                       place.function_start);
}

static PyObject *rules(PyObject *self, PyObject *args) {
  struct call call;
  unsigned long long address;
  char text[RULES_TEXT_SIZE];
  struct unwinder *unwinder = enter_at(&call, self, args, &address);
  if (!unwinder) return NULL;
  unwinder_describe_rules(unwinder, &call.memory, address, text);
  return leave(&call) ? PyUnicode_FromString(text) : NULL;
}

static PyObject *read_code(PyObject *self, PyObject *args) {
  struct call call;
  PyObject *read;
  unsigned long long address, size;
  char bytes[4096];
  struct unwinder *unwinder =
      PyArg_ParseTuple(args, "OKK", &read, &address, &size) ? enter(&call, self, read) : NULL;
  if (!unwinder) return NULL;
  bool found = size <= sizeof bytes &&
               unwinder_read_code(unwinder, &call.memory, address, bytes, size) == READ_OK;
  if (!leave(&call)) return NULL;
  return found ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : Py_NewRef(Py_None);
}

static void add_path(void *list, const char *path) {
  if (*(PyObject **)list) list_append(list, path_or_none(path));
}

static PyObject *module_files(PyObject *self, PyObject *Py_UNUSED(args)) {
  PyObject *list = PyList_New(0);
  unwinder_visit_files(((Unwinder *)self)->unwinder, add_path, &list);
  return list;
}

static PyObject *symbol_addresses(PyObject *self, PyObject *args) {
  struct call call;
  PyObject *read;
  const char *name;
  uint64_t addresses[256];
  struct unwinder *unwinder =
      PyArg_ParseTuple(args, "Os", &read, &name) ? enter(&call, self, read) : NULL;
  if (!unwinder) return NULL;
  size_t count =
      unwinder_symbol_addresses(unwinder, &call.memory, name, addresses, COUNT_OF(addresses));
  PyObject *list = leave(&call) ? PyList_New(0) : NULL;
  for (size_t i = 0; list && i < count; i++)
    list_append(&list, PyLong_FromUnsignedLongLong(addresses[i]));
  return list;
}

static void add_trace_line(void *list, const char *line) {
  PyObject *borrowed = Py_NewRef(list);
  if (!PyErr_Occurred()) list_append(&borrowed, PyUnicode_FromString(line));
  Py_XDECREF(borrowed);
}

PyObject *collect_frames(struct walk *walk, Py_ssize_t limit) {
  PyObject *frames = PyList_New(0);
  while (frames) {
    const struct unwind_frame *frame = &walk->frame;
    list_append(&frames, Py_BuildValue("NsN", registers_to_dict(walk->arch, &frame->registers),
                                       unwind_method_name(frame->method),
                                       PyBool_FromLong(frame->interrupted)));
    if ((Py_ssize_t)walk->depth + 1 >= limit) walk->stop = WALK_LIMIT;
    bool more = frames && !PyErr_CheckSignals() && walk_step(walk);
    if (PyErr_Occurred()) Py_CLEAR(frames);
    if (!more) break;
  }
  return frames;
}

static PyObject *walk_stack(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"read", "registers", "interrupted", "limit", "tables_only",
                          "scan", "trace",     "history",     NULL};
  PyObject *read, *dict, *trace = Py_None, *search = Py_None;
  int interrupted = true, tables_only = false, scan = true;
  Py_ssize_t limit = WALK_MAX_FRAMES;
  struct registers registers;
  struct call call;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|$pnppOO", names, &read, &dict, &interrupted,
                                   &limit, &tables_only, &scan, &trace, &search) ||
      registers_from_dict(unwinder_arch(((Unwinder *)self)->unwinder), dict, &registers) < 0)
    return NULL;
  struct unwinder *unwinder = enter(&call, self, read);
  if (!unwinder) return NULL;
  struct walk walk;
  walk_init(&walk, unwinder, &call.memory, &registers);
  walk.frame.interrupted = interrupted;
  walk.tables_only = tables_only;
  walk.no_guesses = !scan;
  walk.fallbacks = analyser_fallbacks(call.self->analyser);
  walk.trace = PyList_Check(trace) ? add_trace_line : NULL;
  walk.trace_context = trace;
  PyObject *frames =
      search == Py_None ? collect_frames(&walk, limit) : walk_through_history(search, &walk, limit);
  leave(&call);
  if (!frames) return NULL;
  bool detailed = walk.stop == WALK_BAD_RULE && walk.detail;
  return Py_BuildValue("NN", frames,
                       PyUnicode_FromFormat("%s%s%s", walk_stop_name(walk.stop),
                                            detailed ? ": " : "", detailed ? walk.detail : ""));
}

static PyObject *stats(PyObject *self, PyObject *Py_UNUSED(args)) {
  struct unwind_stats stats;
  unwinder_stats(((Unwinder *)self)->unwinder, &stats);
  PyObject *dict = PyDict_New();
  for (int method = METHOD_CFI; method < METHOD_COUNT; method++)
    put_number(&dict, unwind_method_name(method), stats.frames[method]);
  put_number(&dict, "modules", stats.modules);
  put_number(&dict, "rows", stats.rows);
  put_number(&dict, "table_bytes", stats.table_bytes);
  put_number(&dict, "section_bytes", stats.section_bytes);
  return dict;
}

static PyMethodDef methods[] = {
    {"register_names", register_names, METH_NOARGS, NULL},
    {"sync", sync_maps, METH_O, NULL},
    {"add_symfile", add_symfile, METH_VARARGS, NULL},
    {"target_moved", target_moved, METH_NOARGS, NULL},
    {"map_at", map_at, METH_VARARGS, NULL},
    {"function", function, METH_VARARGS, NULL},
    {"place", place, METH_VARARGS, NULL},
    {"rules", rules, METH_VARARGS, NULL},
    {"read_code", read_code, METH_VARARGS, NULL},
    {"module_files", module_files, METH_NOARGS, NULL},
    {"symbol_addresses", symbol_addresses, METH_VARARGS, NULL},
    {"walk", (PyCFunction)(void (*)(void))walk_stack, METH_VARARGS | METH_KEYWORDS, NULL},
    {"stats", stats, METH_NOARGS, NULL},
    {0},
};

int bind_unwinder(PyObject *module) {
  static PyType_Slot slots[] = {
      {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {"jitsrc_gdb._native.Unwinder", sizeof(Unwinder), 0, Py_TPFLAGS_DEFAULT,
                             slots};
  return add_type(module, &spec);
}
