"""Indexing a whole recording, beside listing its events with `rr dump`."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from rig import ROOT
from rig.cache import run as run_command
from rig.record import compile_program, record, rr

from . import Row, timed

ROUNDS = 25_000


def run(scratch: Path) -> Iterator[Row]:
    run_command("make", "-C", ROOT, "build/trace/ask-optimised")
    program = compile_program(
        scratch / "flip", ROOT / "tests/trace/flip.c", flags=["-D_GNU_SOURCE"]
    )

    def best(*command: object, question: str = "") -> float:
        def once() -> None:
            # With a time-out of its own, subprocess polls, and rounds times up by as much as 50 ms.
            words = ["timeout", "300", *map(str, command)]
            subprocess.run(words, input=question.encode(), stdout=subprocess.DEVNULL, check=True)

        return min(timed(once) for _ in range(3))

    for buffered in (False, True):
        trace = scratch / f"flip-{buffered}"
        record(trace, program, str(ROUNDS), buffered=buffered, timeout=600).check_returncode()
        yield Row(
            f"{4 * ROUNDS:,} system calls, {'buffered' if buffered else 'unbuffered'}",
            best(ROOT / "build/trace/ask-optimised", trace, question=f"1 {1 << 31} 0 0"),
            best(rr(), "dump", "-b", "-p", "-m", trace),
            "rr dump",
            at_least=2,
        )
