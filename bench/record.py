"""jitsrc under gdb's `record full`, beside a watchpoint and one reverse-continue for each hop."""

from collections.abc import Iterator
from pathlib import Path

from rig.record_full import MACHINES, started

from . import Row, timed
from .floor import PATIENCE, SUBJECTS, ask, by_hand

INSTRUCTIONS = 200


def run(scratch: Path) -> Iterator[Row]:
    subject = SUBJECTS[0]
    command = map(str, subject.command(scratch, INSTRUCTIONS))
    with started(MACHINES["x86-64"], scratch / "output", *command) as gdb:
        for line in ("tbreak main", "continue", "record full", "tbreak *code_ready"):
            gdb.run(line)
        recording = timed(lambda: gdb.run("continue", PATIENCE))
        address = gdb.integer("$rdi")
        ours, hops = ask(gdb, address)
        gdb.run("jitsrc -back", PATIENCE)
        gdb.run("set can-use-hw-watchpoints 0")
        software = by_hand(gdb, hops)
    yield Row(subject.name, ours, software, "software watchpoints", at_least=2)
    yield Row(subject.name, ours, recording, "making the recording")
