# The program through which tests ask the trace index.

unit-tests: build/trace/ask

build/trace/ask: tests/trace/ask.c build/sanitized/core.a
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(SANITIZE) $^ $(CORE_LIBS) -o $@
