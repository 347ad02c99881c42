# The program that bench/unwind.py runs. It links the very objects that the extension does.

build/bench/unwind: bench/unwind.c $(patsubst native/%.c,build/obj/%.o,$(CORE_SOURCES)) | need-test
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $^ $(CORE_LIBS) -lunwind -Wl,-z,now -o $@
