# Installing from the checkout, and packaging.

PREFIX ?= /usr/local
INSTALLED = $(DESTDIR)$(PREFIX)/lib/jitsrc
PROGRAM = $(DESTDIR)$(PREFIX)/bin/jitsrc
DIST ?= dist

# Bytecode for gdb's own Python, which may be unable or told not to save any.
COMPILE_PYTHON = gdb -nx -batch -ex 'python import compileall; compileall.compile_dir(".", quiet=1)'

.PHONY: install uninstall dist
all: build/bytecode
build/bytecode: $(shell find gdbext -name '*.py') | $(EXTENSION)
	@cd gdbext && $(COMPILE_PYTHON)
	@touch $@

install: all
	@rm -rf "$(INSTALLED)"
	@umask 022; mkdir -p "$(INSTALLED)/jitsrc_gdb"
	@tar -C gdbext -c --exclude=__pycache__ --mode=a+rX,go-w . | \
	  tar -C "$(INSTALLED)/jitsrc_gdb" -x --same-permissions --no-same-owner
	@install packages/jitsrc "$(INSTALLED)/jitsrc"
	@umask 022; mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	@ln -sf ../lib/jitsrc/jitsrc "$(PROGRAM)"
	@umask 022; cd "$(INSTALLED)/jitsrc_gdb" && $(COMPILE_PYTHON)
	@echo "Installed. To load it in gdb: $(PREFIX)/bin/jitsrc gdbinit >> ~/.gdbinit"

uninstall:
	rm -rf "$(INSTALLED)" "$(PROGRAM)"

dist: need-python
	@PATH="$(VENV)/bin:$$PATH" packages/dist "$(DIST)"
