# The extension, built in place, and the core's unit tests.

PYTHON ?= python3
CFLAGS ?= -O2 -g
# Names for pkg-config, and linker options for the libraries that it does not know.
LIBRARIES := $(shell grep -v '^-' native/libraries.txt)
EXTENSION := gdbext/_native.abi3.so

CORE_SOURCES := $(shell find native -name '*.c' -not -path 'native/python/*' | sort)
BINDING_SOURCES := $(wildcard native/python/*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/test_*.c))

CORE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Inative \
  $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
CORE_LIBS = $(shell pkg-config --libs $(LIBRARIES)) $(shell grep '^-' native/libraries.txt)
PYTHON_FLAGS = -isystem \
  '$(shell "$(PYTHON)" -c 'import sysconfig; print(sysconfig.get_path("include"))')'
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
# One short line for each step, unless make was given -s. `make -n` shows the commands.
SAY := $(if $(findstring s,$(firstword -$(MAKEFLAGS))),:,echo)

.PHONY: all unit-tests clean
all: $(EXTENSION)
unit-tests: $(UNIT_TESTS)

# Replaced and not overwritten, so that a gdb which has the old one loaded keeps working.
$(EXTENSION): build/_native.so
	@install $< $@

# setup.py makes this. Its soname tells gdbext/extension.py which sources it is of.
build/_native.so: $(patsubst native/%.c,build/obj/%.o,$(CORE_SOURCES) $(BINDING_SOURCES)) \
  $(shell find native -type d -o -name '[!.]*.h')
	@$(CC) -shared $(LDFLAGS) $(filter %.o,$^) $(CORE_LIBS) -o $@ -Wl,-soname,$$("$(PYTHON)" -c \
	  'from gdbext.extension import fingerprint; print(fingerprint())')

build/obj/python/%.o: BINDING_FLAGS = $(PYTHON_FLAGS)
build/obj/%.o: native/%.c
	@mkdir -p $(@D)
	@$(SAY) CC $<
	@$(CC) $(CORE_FLAGS) $(BINDING_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden \
	  -MMD -MP -c $< -o $@

build/sanitized/%.o: native/%.c
	@mkdir -p $(@D)
	@$(SAY) CC $< with sanitizers
	@$(CC) $(CORE_FLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

build/sanitized/core.a: $(patsubst native/%.c,build/sanitized/%.o,$(CORE_SOURCES))
	@rm -f $@
	@$(AR) rcsP $@ --thin $^

build/unit/%: tests/unit/%.c build/sanitized/core.a
	@mkdir -p $(@D)
	@$(SAY) CC $<
	@$(CC) $(CORE_FLAGS) $(SANITIZE) -MMD -MP $< build/sanitized/core.a $(CORE_LIBS) -o $@

clean:
	rm -rf build $(EXTENSION)

-include $(shell find build/obj build/sanitized build/unit -name '*.d' 2>/dev/null)
