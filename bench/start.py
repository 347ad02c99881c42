"""What jitsrc adds to gdb's start, and how long its shell commands take."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rig import ROOT
from rig.debugger import gdb_path

from . import Row

RUNS = 15
ALLOWED_SECONDS = 0.030


def best(*commands: list[str]) -> list[float]:
    """Processor time, which a busy machine disturbs far less than the wall clock."""

    def once(command: list[str]) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True, cwd=ROOT)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    rounds = [[once(command) for command in commands] for _ in range(RUNS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def run(scratch: Path) -> Iterator[Row]:
    gdb = [gdb_path(), "-nx", "-batch"]
    source = [*gdb, "-x", "jitsrc.py"]
    bare, sourced, used = best(gdb, source, [*source, "-ex", "info jitsrc patterns"])
    yield Row(
        "gdb's start, with jitsrc",
        sourced,
        bare,
        "gdb alone",
        within=round(1 + ALLOWED_SECONDS / bare, 2),
    )
    yield Row("the same, and a first command", used, bare, "gdb alone")
    python, gdbinit = best([sys.executable, "-c", ""], [sys.executable, "-m", "gdbext", "gdbinit"])
    yield Row("jitsrc gdbinit", gdbinit, python, "Python's own start")
