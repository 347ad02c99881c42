"""The commands that show stacks and names, at one size and at ten times that."""

from collections.abc import Iterator
from pathlib import Path

from rig import named

from . import Row, command_time

CALLS = 3_000  # Of generated code, each within the last.
FUNCTIONS = 30_000
COMMANDS = ("bt", "jitbt", "info jitsrc functions", "complete jitbreak f", "jitbreak -regex ^g")


def times(scratch: Path, calls: int, functions: int) -> list[float]:
    steps = " ".join(f"inside:{slot}" for slot in range(calls))
    with named.session("live", scratch, f"write rwx many:{functions} {steps} pause") as gdb:
        for command in "tbreak paused", "continue", "jitbreak -once warm", "delete":
            gdb.run(command)
        return [command_time(gdb, command) for command in COMMANDS]


def run(scratch: Path) -> Iterator[Row]:
    large, small = times(scratch, CALLS, FUNCTIONS), times(scratch, CALLS // 10, FUNCTIONS // 10)
    for command, ours, tenth in zip(COMMANDS, large, small, strict=True):
        work = f"{command}: {CALLS:,} JIT frames, {FUNCTIONS:,} functions"
        yield Row(work, ours, 10 * tenth, "10 x a tenth", within=2)
