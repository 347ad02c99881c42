"""Benchmarks. Each module with a run(scratch) that yields Rows is one table of `make bench`."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter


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
