# Every C and C++ file is formatted. clang-tidy reads those that compile with the core's flags.

tree = $(shell git ls-files --cached --others --exclude-standard $(1))
FORMATTED = $(call tree,'*.c' '*.h' '*.cc')
TIDIED = $(filter-out $(NOT_TIDIED),$(call tree,'*.c'))

.PHONY: lint lint-python lint-c format
lint: lint-python lint-c

lint-python: need-python
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy"

lint-c: need-lint
	@echo clang-format; clang-format --dry-run -Werror $(FORMATTED)
	@echo clang-tidy; printf '%s\n' $(TIDIED) | \
	  xargs -P 2 -I FILE clang-tidy --quiet FILE -- -fno-caret-diagnostics \
	    $(CORE_FLAGS) $(PYTHON_FLAGS) $(TIDY_FLAGS)

format: need-python need-lint
	"$(VENV)/bin/ruff" format
	clang-format -i $(FORMATTED)
