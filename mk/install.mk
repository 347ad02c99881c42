# Installing from the checkout, and packaging.

PREFIX ?= /usr/local
INSTALLED = $(DESTDIR)$(PREFIX)/lib/jitsrc
PROGRAM = $(DESTDIR)$(PREFIX)/bin/jitsrc
DIST ?= dist

.PHONY: install uninstall dist
# gdb cannot save bytecode in a directory of root's, so its own Python compiles it here.
install: all
	@rm -rf "$(INSTALLED)"
	@install -d "$(INSTALLED)/jitsrc_gdb"
	@tar -C gdbext -c --exclude=__pycache__ --mode=a+rX,go-w . | \
	  tar -C "$(INSTALLED)/jitsrc_gdb" -x --same-permissions --no-same-owner
	@install packages/jitsrc "$(INSTALLED)/jitsrc"
	@mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	@ln -sf ../lib/jitsrc/jitsrc "$(PROGRAM)"
	@umask 022; INSTALLED="$(INSTALLED)" gdb -nx -batch -ex 'python import compileall, os' \
	  -ex 'python compileall.compile_dir(os.environ["INSTALLED"], quiet=1, ddir="jitsrc")'
	@echo "Installed. To load it in gdb: $(PREFIX)/bin/jitsrc gdbinit >> ~/.gdbinit"

uninstall:
	rm -rf "$(INSTALLED)" "$(PROGRAM)"

dist: need-python
	@PATH="$(VENV)/bin:$$PATH" packages/dist "$(DIST)"
