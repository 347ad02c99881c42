"""Records horner.c until its generated code crashes, then asks jitsrc who wrote that code."""

import shlex
import shutil
import sys
from pathlib import Path

from rig import ROOT
from rig.debugger import replay
from rig.demo import record_demo
from rig.record import rr

COMMANDS = ("continue", "jitblame $pc", "jitsrc $pc")


def main(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    trace, _ = record_demo(directory)

    by_hand = shlex.join([rr(), "replay", str(trace), "--", "-ix", str(ROOT / "jitsrc.py")])
    print("demo/horner.c is a JIT with a bug, built -O2 and now recorded. To try this yourself:")
    print(f"$ {by_hand}")
    with replay(trace) as gdb:
        if sys.stdout.isatty():
            gdb.run(f"set width {shutil.get_terminal_size().columns}")
        for command in COMMANDS:
            print(f"\n(rr) {command}", flush=True)
            print(gdb.run(command).strip("\n"), flush=True)


if __name__ == "__main__":
    main(ROOT / "build/demo")
