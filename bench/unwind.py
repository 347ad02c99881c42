"""The unwinder beside libunwind and libdw, on the same stacks; the best of 25 rounds."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from rig import ROOT
from rig.cache import run as output_of
from rig.stacks import map_module

from gdbext._native import Unwinder

from . import Row

HELPER = "build/bench/unwind"


def _times(*arguments: str) -> dict[str, float]:
    best: dict[str, float] = {}
    for name, seconds in map(str.split, output_of(ROOT / HELPER, *arguments).splitlines()):
        best[name] = min(float(seconds), best.get(name, float(seconds)))
    return best


def _table_size(path: str) -> Row:
    unwinder = Unwinder("x86-64")
    start, end, *_ = map_module(unwinder, path)
    for address in range(start, end, 1024):
        unwinder.rules(lambda *_: None, address)
    stats = unwinder.stats()
    ours, theirs = stats["table_bytes"] / 1024, stats["section_bytes"] / 1024
    work = f"all the tables of {os.path.basename(path)}"
    return Row(work, ours, theirs, "their sections", within=1, unit="KB")


def run(scratch: Path) -> Iterator[Row]:
    output_of("make", "-C", ROOT, HELPER)
    warm = _times("warm")
    for other in ("unw_step", "libdw"):
        yield Row("a warm step, all registers", warm["step"], warm[other], other, at_least=10)
    yield Row("  reading through a callback", warm["step_by_callback"], warm["libdw"], "libdw")
    backtrace = warm["unw_backtrace"]
    yield Row("a warm step, pcs only", warm["pcs"], backtrace, "unw_backtrace", within=2)
    yield Row("  reading through a callback", warm["pcs_by_callback"], backtrace, "unw_backtrace")

    programs = {"gdb": ["gdb", "--version"]}
    programs["cc1plus"] = [output_of("g++", "-print-prog-name=cc1plus").strip(), "--help"]
    if shutil.which("clang-format"):
        programs["clang-format, with libLLVM"] = ["clang-format", "--help"]
    for name, command in programs.items():
        cold = _times("cold", *command)
        yield Row(f"the first backtrace of {name}", cold["first"], cold["libdw"], "libdw", within=1)

    for library in ("libc.so.6", "libstdc++.so.6"):
        yield _table_size(output_of("g++", f"-print-file-name={library}").strip())
    yield _table_size(shutil.which("gdb") or "gdb")
