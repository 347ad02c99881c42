# ARGS goes to pytest: make test ARGS='tests/gdb -k loading'

PYTEST = "$(VENV)/bin/python" -m pytest -q -n 2 --dist loadgroup

.PHONY: test test-gdbs test-heavy test-all recorder
# Sets rr up ahead of the tests, so that its messages are seen.
recorder: need-python
	@$(RIG_PYTHON) -m rig.record

test: all unit-tests recorder
	$(PYTEST) -m 'not heavy' $(ARGS)
test-heavy: all unit-tests recorder need-heavy
	$(PYTEST) -m heavy $(ARGS)
test-all: all unit-tests recorder need-heavy
	$(PYTEST) $(ARGS)

# The quick tests again, under each other gdb of packages/conda.txt. conda-forge's have no XML,
# and only softticks' rr can serve them.
test-gdbs: all recorder
	@set -e; for name in $(or $(ONLY),gdb-16 gdb-newest); do \
	  prefix=$$($(RIG_PYTHON) -c "from rig.cache import conda; print(conda('$$name'))"); \
	  rr=$$($(RIG_PYTHON) -c 'from rig.record import softticks; print(softticks())'); \
	  "$$prefix/bin/gdb" --version | head -n 1; \
	  GDB="$$prefix/bin/gdb" RR="$$rr" $(PYTEST) -m 'not heavy' $(or $(ARGS),tests/gdb tests/backtraces); \
	done
