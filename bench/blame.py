"""jitblame -json on a whole function, beside the floor for each instruction in turn."""

import re
from collections.abc import Iterator
from pathlib import Path

from rig.debugger import Debugger

from . import Row, timed
from .floor import PATIENCE, SUBJECTS, Recording, Subject, ask, by_hand

SAMPLE = 6


def mebibytes(gdb: Debugger, field: str) -> float:
    status = gdb.run("python print(open('/proc/self/status').read())")
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def blame(recording: Recording) -> tuple[float, float]:
    """Seconds, and how far gdb's peak memory rose."""
    with recording.at_the_end() as gdb:
        before, printed = mebibytes(gdb, "VmRSS"), []
        command = f"jitblame -json {recording.start:#x},+{recording.size}"
        seconds = timed(lambda: printed.append(gdb.run(command, PATIENCE)))
        assert len(re.findall(r'"outcome": ?"emitted"', printed[0])) == len(recording.instructions)
        return seconds, mebibytes(gdb, "VmHWM") - before


def floor_for_each(recording: Recording) -> float:
    """Scaled up from a sample. Coming back between instructions is not counted."""
    with recording.at_the_end() as gdb:
        routes = [ask(gdb, address)[1] for address in recording.sample(SAMPLE)]
    seconds = 0.0
    for hops in routes:
        with recording.at_the_end() as gdb:
            seconds += by_hand(gdb, hops)
    return seconds * len(recording.instructions) / SAMPLE


def growth(subject: Subject, scratch: Path) -> Iterator[Row]:
    small, large = (subject.record(scratch, subject.longest // part) for part in (10, 1))
    (small_seconds, small_memory), (seconds, memory) = blame(small), blame(large)
    few, many = len(small.instructions), len(large.instructions)
    work = f"{subject.name}: {many:,} instructions"
    yield Row(work, seconds, small_seconds * many / few, f"{few:,}, scaled", within=1.5)
    linear = small_memory * many / few
    yield Row(f"{work}, memory", memory, linear, f"{few:,}, scaled", within=1.5, unit="MiB")
    yield Row(f"{work}, memory", memory, 200, "the limit", within=1, unit="MiB")


def run(scratch: Path) -> Iterator[Row]:
    for subject in SUBJECTS:
        recording = subject.record(scratch, 1000)
        work = f"{subject.name}: {len(recording.instructions):,} instructions"
        ours = blame(recording)[0]
        yield Row(work, ours, floor_for_each(recording), "floor, each in turn", at_least=200)

    for subject in SUBJECTS:
        if subject.longest > 1000:
            yield from growth(subject, scratch)
