# ARGS goes to pytest: make test ARGS='tests/gdb -k loading'

PYTEST = "$(VENV)/bin/python" -m pytest -q -n 2 --dist loadgroup

.PHONY: test test-heavy test-all recorder
# Sets rr up ahead of the tests, so that its messages are seen.
recorder: need-python
	@$(RIG_PYTHON) -m rig.record

test: all unit-tests recorder
	$(PYTEST) -m 'not heavy' $(ARGS)
test-heavy: all unit-tests recorder need-heavy
	$(PYTEST) -m heavy $(ARGS)
test-all: all unit-tests recorder need-heavy
	$(PYTEST) $(ARGS)
