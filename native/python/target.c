/* Makes the targets that a Search drives. */
#include "python/target.h"

#include "rr/replay.h"

#define CAPSULE "jitsrc_gdb._native.Target"

struct target *target_from_object(PyObject *object) {
  return PyCapsule_GetPointer(object, CAPSULE);
}

static void destroy(PyObject *capsule) {
  struct target *target = target_from_object(capsule);
  target->operations->destroy(target);
  Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *target_to_object(struct target *target, PyObject *owner) {
  if (!target) return PyErr_NoMemory();
  PyObject *capsule = PyCapsule_New(target, CAPSULE, destroy);
  if (capsule)
    PyCapsule_SetContext(capsule, Py_XNewRef(owner));
  else
    target->operations->destroy(target);
  return capsule;
}

const struct arch *searchable_arch(const char *name, struct convention *convention) {
  const struct arch *arch = arch_named(name);
  struct decoder *decoder = arch ? decoder_create(arch) : NULL;
  if (decoder)
    *convention = *decoder_convention(decoder);
  else
    PyErr_Format(PyExc_ValueError, "jitsrc cannot follow bytes on %s", name);
  decoder_destroy(decoder);
  return PyErr_Occurred() ? NULL : arch;
}

static void find_register(PyObject *registers, const char *name, struct remote_register *where) {
  PyObject *found = PyErr_Occurred() ? NULL : PyDict_GetItemString(registers, name);
  if (found) PyArg_ParseTuple(found, "HHb", &where->number, &where->offset, &where->size);
}

static PyObject *rr_target(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *name;
  struct replay_description description = {0};
  int local, plain;
  PyObject *registers;
  if (!PyArg_ParseTuple(arguments, "siippO!", &name, &description.socket, &description.pid, &local,
                        &plain, &PyDict_Type, &registers))
    return NULL;
  const struct arch *arch = searchable_arch(name, &description.convention);
  if (!arch) return NULL;
  description.local = local;
  description.plain_commands = plain;
  find_register(registers, arch->pc_name, &description.pc);
  for (unsigned i = 0; i < arch->register_count; i++)
    find_register(registers, arch->register_names[i], &description.registers[i]);
  if (arch->id == ARCH_X86_64 || arch->id == ARCH_X86) {
    find_register(registers, "eflags", &description.registers[X86_FLAGS]);
    find_register(registers, arch->word_size == 8 ? "fs_base" : "gs_base",
                  &description.registers[X86_THREAD_BASE]);
  }
  struct remote_register predicate = {0}; /* It has a bit for each byte of a vector. */
  find_register(registers, "p0", &predicate);
  if (PyErr_Occurred()) return NULL;
  struct target *target = replay_create(arch, &description);
  if (target) target->vector_size = 8 * predicate.size;
  return target_to_object(target, NULL);
}

int bind_target(PyObject *module) {
  static PyMethodDef functions[] = {{"rr_target", rr_target, METH_VARARGS, NULL}, {0}};
  return PyModule_AddFunctions(module, functions);
}
