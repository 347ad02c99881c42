# A file that needs more than the core's flags adds to TIDY_FLAGS, or else to NOT_TIDIED.

tree = $(shell git ls-files --cached --others --exclude-standard $(1))
FORMATTED = $(call tree,'*.c' '*.h' '*.cc')
TIDY_FLAGS += -isystem /usr/include/luajit-2.1
tidy = printf '%s\n' $(filter-out $(NOT_TIDIED),$(call tree,$(1))) | \
  xargs -P 2 -I FILE clang-tidy --quiet FILE -- -fno-caret-diagnostics $(2)

.PHONY: lint lint-python lint-c format
lint: lint-python lint-c

lint-python: need-python
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy"

lint-c: need-lint
	@echo clang-format; clang-format --dry-run -Werror $(FORMATTED)
	@echo clang-tidy; $(call tidy,'*.c',$(CORE_FLAGS) $(PYTHON_FLAGS) $(TIDY_FLAGS))
	@$(call tidy,'*.cc',-std=gnu++17 -Wall -Wextra)

format: need-python need-lint
	"$(VENV)/bin/ruff" format
	clang-format -i $(FORMATTED)
