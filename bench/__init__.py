"""Benchmarks. Each module with a run(scratch) that yields Rows is one table of `make bench`."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class Row:
    """One job done twice in the same run. Both figures are costs, so lower is better."""

    work: str
    ours: float
    theirs: float
    against: str
    at_least: float | None = None  # the target as "N times faster"
    within: float | None = None  # the target as "at most N times as long"
    unit: str = "s"


def timed(action: Callable[[], object]) -> float:
    """Seconds on the wall clock."""
    start = perf_counter()
    action()
    return perf_counter() - start


def gdb_time(gdb: Any) -> float:
    """The processor time that one of the rig's debuggers has used so far."""
    return float(gdb.run("python print(__import__('time').process_time())"))


def command_time(gdb: Any, command: str) -> float:
    start = gdb_time(gdb)
    gdb.run(command)
    return gdb_time(gdb) - start
