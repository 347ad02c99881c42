# clang-tidy is slow, so each file is a target: they run in parallel, and again only after a change.

tree = $(shell git ls-files --cached --others --exclude-standard $(1) 2>/dev/null)
FORMATTED = $(call tree,'*.c' '*.h' '*.cc')
TIDIED := $(patsubst %,build/tidy/%.ok,$(call tree,'*.c' '*.cc'))

.PHONY: lint lint-python lint-c lint-format format
lint: lint-python lint-c
lint-c: lint-format $(TIDIED)

lint-python: need-python
	"$(VENV)/bin/ruff" check
	"$(VENV)/bin/ruff" format --check
	"$(VENV)/bin/mypy"

lint-format: need-lint
	@$(SAY) clang-format
	@clang-format --dry-run -Werror $(FORMATTED)

build/tidy/%.c.ok: TIDY_FLAGS = $(CORE_FLAGS) $(PYTHON_FLAGS) -isystem /usr/include/luajit-2.1
build/tidy/%.cc.ok: TIDY_FLAGS = -std=gnu++17 -Wall -Wextra
$(TIDIED): build/tidy/%.ok: % $(call tree,'*.h' '*.clang-tidy') | need-lint need-test
	@$(SAY) clang-tidy $<
	@clang-tidy --quiet $< -- -fno-caret-diagnostics $(TIDY_FLAGS)
	@mkdir -p $(@D) && touch $@

format: need-python need-lint
	"$(VENV)/bin/ruff" format
	clang-format -i $(FORMATTED)
