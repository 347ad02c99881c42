# Seeds for the perf map and jitdump fuzzers: what the small JIT of tests/programs/named writes.

build/fuzz/named: $(wildcard tests/programs/named/*.c)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -pthread $^ -o $@

fuzz-seeds-perf_map fuzz-seeds-jitdump: fuzz-seeds-%: build/fuzz/named
	@mkdir -p build/fuzz/corpus/$*
	@NAMED_FILE=$<.$* $< $(if $(filter jitdump,$*),jitdump,write) rwx many:3 move:1:2 emit:0:new >/dev/null
	@# The jitdump target supplies the 40-byte header, and takes a byte to choose it by.
	@tail -c +$(if $(filter jitdump,$*),40,1) $<.$* >build/fuzz/corpus/$*/seed
