"""Real JIT engines, built -O2 from Debian's sources, each linked into a driver in tests/engines.

Every driver calls code_ready(start, size) for each generated function and then finished(), and
its generated code can call callee(). Their usage is at the top of their sources.
"""

import inspect
import shutil
from concurrent.futures import ThreadPoolExecutor

from . import ROOT, debian
from .cache import cached, run
from .record import compile_program

DRIVERS = ROOT / "tests/engines"
FLAGS = ("-O2", "-g", "-fstack-protector-all")


def _library(package, build, *options):
    """The source tree of `package`, after build(tree, *options)."""

    def make(directory):
        debian.source(directory / package, package)
        build(directory / package, *options)

    recipe = debian.release(), FLAGS, inspect.getsource(build), options
    return cached(f"lib{package}", make, *recipe) / package


def _driver(name, *flags):
    source = DRIVERS / name

    def make(directory):
        # Compiled from a copy, so that its debug information outlives this checkout.
        for file in inputs:
            shutil.copy(file, directory)
        compile_program(directory / source.stem, directory / name, flags=("-O2", *flags))

    inputs = source, DRIVERS / "driver.h"
    return cached(source.stem, make, *inputs, [str(flag) for flag in flags]) / source.stem


def _build_luajit(tree, *defines):
    # With a fixed seed, a run outside rr generates the same code as the recorded one.
    defines = " ".join(f"-D{name}" for name in ("LUAJIT_SECURITY_PRNG=0", *defines))
    settings = f"TARGET_CFLAGS={' '.join(FLAGS)}", f"XCFLAGS={defines}", "CCDEBUG=-g"
    run("make", "-j2", "-C", tree / "src", "BUILDMODE=static", *settings, "libluajit.a")


def _build_pcre2(tree):
    run("./configure", "--enable-jit", "--disable-shared", f"CFLAGS={' '.join(FLAGS)}", cwd=tree)
    run("make", "-j2", "src/pcre2_chartables.c", "libpcre2-8.la", cwd=tree)


ASMJIT_FLAGS = "-DASMJIT_STATIC", "-DASMJIT_NO_FOREIGN", "-DNDEBUG"


def _build_asmjit(tree):
    def compile_one(source):
        run("g++", *FLAGS, *ASMJIT_FLAGS, "-c", source, cwd=tree)

    sources = [file for part in ("core", "x86") for file in tree.glob(f"src/asmjit/{part}/*.cpp")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compile_one, sources))
    run("ar", "rcs", tree / "libasmjit.a", *tree.glob("*.o"))


def luajit(*defines):
    """`defines` are LuaJIT's build options, such as LUAJIT_USE_GDBJIT or LUAJIT_USE_PERFTOOLS."""
    source = _library("luajit", _build_luajit, *defines) / "src"
    return _driver("luajit.c", f"-I{source}", source / "libluajit.a", "-rdynamic", "-lm", "-ldl")


def pcre2():
    tree = _library("pcre2", _build_pcre2)
    return _driver("pcre2.c", f"-I{tree}/src", tree / ".libs/libpcre2-8.a")


def asmjit():
    tree = _library("asmjit", _build_asmjit)
    return _driver("asmjit.cc", *ASMJIT_FLAGS, f"-I{tree}/src", tree / "libasmjit.a", "-lrt")


def functions(output):
    """The (address, bytes) of each generated function, from what a driver printed."""
    lines = (line.split() for line in output.splitlines() if line.startswith("code "))
    return [(int(address, 16), bytes.fromhex(code)) for _, address, code in lines]
