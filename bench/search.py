"""jitsrc beside the floor: one watch and one reverse-continue a hop, each in a fresh replay."""

from collections.abc import Iterator
from pathlib import Path

from . import Row, timed
from .floor import SUBJECTS, Recording, Subject, ask, by_hand

INSTRUCTIONS = 100
LONG_SECONDS = 10


def questions(recording: Recording, address: int) -> tuple[float, float, float]:
    """Seconds for jitsrc, for jitsrc again a third of the function away, and for the floor."""
    count = len(recording.instructions)
    other = recording.instructions[(recording.instructions.index(address) + count // 3) % count]
    with recording.at_the_end() as gdb:
        first, hops = ask(gdb, address)
        second, _ = ask(gdb, other)
    with recording.at_the_end() as gdb:
        return first, second, by_hand(gdb, hops)


def again(work: str, recording: Recording, first: float, second: float) -> Row:
    """A second question, beside the easier of its two targets."""
    with recording.at_the_end() as gdb:
        gdb.run("checkpoint")
        jumps = 2 * min(timed(lambda: gdb.run("restart 1")) for _ in range(3))
    if first / 5 >= jumps:
        return Row(work, second, first, "the first", at_least=5)
    return Row(work, second, jumps, "two checkpoint jumps", within=1)


def short(subject: Subject, scratch: Path) -> Iterator[Row]:
    """The mean of four instructions, each the best of two."""
    recording = subject.record(scratch, INSTRUCTIONS)
    best = [
        map(min, zip(*(questions(recording, address) for _ in range(2)), strict=True))
        for address in recording.sample(4)
    ]
    first, second, floor = (sum(column) / len(best) for column in zip(*best, strict=True))
    yield Row(f"{subject.name}: short recording", first, floor, "floor", within=1.5)

    yield again(f"{subject.name}: a second instruction", recording, first, second)


def long(subject: Subject, scratch: Path) -> Iterator[Row]:
    recording = subject.record(scratch, INSTRUCTIONS, idle=LONG_SECONDS)
    work = f"{subject.name}: emitted {LONG_SECONDS} s ago"
    first, second, floor = questions(recording, *recording.sample(1))
    if subject.protected:
        yield Row(work, first, floor, "floor", at_least=10)
        tenth = LONG_SECONDS / 10
        shorter = subject.record(scratch, INSTRUCTIONS, idle=tenth)
        sooner = questions(shorter, *shorter.sample(1))[0]
        yield Row(work, first, sooner, f"emitted {tenth:g} s ago", within=1.5)
    else:
        yield Row(work, first, floor, "floor", within=1.2)
    yield again(f"{work}, a second one", recording, first, second)


def run(scratch: Path) -> Iterator[Row]:
    for rows in (short, long):
        for subject in SUBJECTS:
            yield from rows(subject, scratch)
