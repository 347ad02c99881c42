# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target, run under ASan and UBSan.
# make fuzz ONLY='cfi elf' SECONDS=600 runs just those two, for ten minutes each.
# A target starts from build/fuzz/corpus/NAME; give `fuzz-seeds-NAME` a recipe to fill that first.
# A finding is saved in build/fuzz/; `build/fuzz/NAME FILE` runs it again.

SECONDS ?= 60
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CC = clang $(CORE_FLAGS) $(SANITIZE) -MMD -MP

.PHONY: fuzz fuzzers need-fuzz $(FUZZERS:%=fuzz-seeds-%)
fuzz:
	@set -e; for name in $(or $(ONLY),$(FUZZERS)); do $(MAKE) fuzz-run-$$name; done
fuzzers: $(FUZZERS:%=build/fuzz/%)
need-fuzz: need-build
	@packages/install debian fuzz

fuzz-run-%: build/fuzz/% fuzz-seeds-%
	@mkdir -p build/fuzz/corpus/$*
	@$< -max_total_time=$(SECONDS) -timeout=20 -artifact_prefix=build/fuzz/$*- \
	  build/fuzz/corpus/$* >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

build/fuzz/obj/%.o: native/%.c | need-fuzz
	@mkdir -p $(@D)
	$(FUZZ_CC) -fsanitize=fuzzer-no-link -c $< -o $@

build/fuzz/core.a: $(patsubst native/%.c,build/fuzz/obj/%.o,$(CORE_SOURCES))
	@rm -f $@
	$(AR) rcsP $@ --thin $^

$(FUZZERS:%=build/fuzz/%): build/fuzz/%: tests/fuzz/fuzz_%.c build/fuzz/core.a
	$(FUZZ_CC) -fsanitize=fuzzer $< build/fuzz/core.a $(CORE_LIBS) -o $@

fuzz-seeds-elf fuzz-seeds-cfi: fuzz-seeds-%: | need-fuzz
	@tests/fuzz/seed_unwind $* build/fuzz/corpus/$*

-include $(shell find build/fuzz -name '*.d' -not -path '*/corpus/*' 2>/dev/null)
