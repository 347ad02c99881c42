# make            build the extension in place
# make demo       record a small JIT and trace one of its instructions
# make test       unit tests, and tests under real gdb and rr
# make test-all   those, plus large engines, cross compilers and other gdbs
# make bench      time each job beside its best alternative
# make fuzz       run each parser under libFuzzer
# make lint       ruff, mypy, clang-format, clang-tidy

.DEFAULT_GOAL := all
MAKEFLAGS += --no-print-directory

include mk/build.mk
include $(filter-out mk/build.mk,$(wildcard mk/*.mk))
