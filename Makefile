# make            build the extension in place
# make install    install under $(DESTDIR)$(PREFIX); make uninstall undoes it
# make dist       build the sdist, and a wheel that carries its libraries
# make demo       record a small JIT and trace one of its instructions
# make test       unit tests, and tests under real gdb and rr
# make test-all   those, plus large engines, cross compilers and packaging
# make test-gdbs  the tests under gdb again, with two newer gdbs
# make bench      time each job beside its best alternative
# make fuzz       run each parser under libFuzzer
# make lint       ruff, mypy, clang-format, clang-tidy

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory
# Several goals, as in `make clean all`, must run in turn.
ifeq ($(word 2,$(MAKECMDGOALS))$(filter-out 0,$(MAKELEVEL)),)
MAKEFLAGS += -j$(shell nproc)
endif

include mk/build.mk
include $(filter-out mk/build.mk,$(wildcard mk/*.mk))
