# need-NAME installs what the machine lacks of packages/NAME.txt.

VENV := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jitsrc/venv
# Python with the test rig on its path.
RIG_PYTHON := PYTHONPATH=tests "$(VENV)/bin/python"

.PHONY: need-build need-test need-heavy need-lint need-python
need-build:
	@packages/install debian build
need-test: need-build
	@packages/install debian test
need-heavy: need-test
	@packages/install debian heavy
need-lint: need-build
	@packages/install debian lint
need-python: need-test
	@PYTHON="$(PYTHON)" packages/install python "$(VENV)"

$(foreach tree,obj sanitized,$(patsubst native/%.c,build/$(tree)/%.o,$(CORE_SOURCES))) \
$(patsubst native/%.c,build/obj/%.o,$(BINDING_SOURCES)): | need-build
