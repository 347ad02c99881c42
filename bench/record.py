"""jitsrc under gdb's `record full`, beside a watchpoint and one reverse-continue for each hop."""

from collections.abc import Iterator
from pathlib import Path

from rig.debugger import Debugger
from rig.record_full import MACHINES, started

from . import Row, timed
from .floor import PATIENCE, SUBJECTS, Subject, ask, by_hand

INSTRUCTIONS = 200


def to_the_end(gdb: Debugger) -> None:
    gdb.run("continue", PATIENCE)


def rows(subject: Subject, scratch: Path) -> Iterator[Row]:
    command = map(str, subject.command(scratch, INSTRUCTIONS))
    with started(MACHINES["x86-64"], scratch / "output", *command) as gdb:
        for line in ("tbreak main", "continue", "record full", "tbreak *code_ready"):
            gdb.run(line)
        recording = timed(lambda: to_the_end(gdb))
        address = gdb.integer("$rdi")
        ours, hops = ask(gdb, address)
        gdb.run("jitsrc -back", PATIENCE)
        hardware = by_hand(gdb, hops)
        gdb.run("record goto end", PATIENCE)
        gdb.run("set can-use-hw-watchpoints 0")
        software = by_hand(gdb, hops)
    yield Row(subject.name, ours, software, "software watchpoints", at_least=2)
    yield Row(subject.name, ours, hardware, "hardware watchpoints")
    yield Row(subject.name, ours, recording, "making the recording")


def run(scratch: Path) -> Iterator[Row]:
    for subject in SUBJECTS:
        if subject.name in ("our JIT, protected", "PCRE2"):
            yield from rows(subject, scratch)
