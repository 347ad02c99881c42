# The program through which tests and benchmarks ask the trace index.

unit-tests: build/trace/ask

build/trace/ask: tests/trace/ask.c build/sanitized/core.a
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(SANITIZE) $^ $(CORE_LIBS) -o $@

build/trace/ask-optimised: tests/trace/ask.c $(patsubst native/%.c,build/obj/%.o,$(CORE_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $^ $(CORE_LIBS) -o $@

fuzz-seeds-trace: recorder
	@$(RIG_PYTHON) tests/fuzz/seed_trace.py build/fuzz/corpus/trace
