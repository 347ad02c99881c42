"""Records one of the demo's JITs, each of which has a bug, and asks jitsrc who wrote its code."""

import shlex
import shutil
import sys
from pathlib import Path

from rig import ROOT
from rig.debugger import replay
from rig.demo import record_demo
from rig.record import rr

COMMANDS = {
    "horner": ("continue", "jitblame $pc", "jitsrc $pc"),
    "calc": ("jitbreak fare", "continue", "jitblame", "jitsrc $pc+11"),
}


def main(directory: Path, name: str = "horner") -> None:
    if name not in COMMANDS:
        sys.exit(f"No demo is called {name}; choose from {', '.join(COMMANDS)}.")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    trace, _ = record_demo(directory, name)

    by_hand = shlex.join([rr(), "replay", str(trace), "--", "-ix", str(ROOT / "jitsrc.py")])
    print(f"demo/{name}.c is a JIT with a bug, built -O2 and now recorded. To try this yourself:")
    print(f"$ {by_hand}")
    with replay(trace) as gdb:
        if sys.stdout.isatty():
            gdb.run(f"set width {shutil.get_terminal_size().columns}")
        for command in COMMANDS[name]:
            print(f"\n(rr) {command}", flush=True)
            print(gdb.run(command).strip("\n"), flush=True)


if __name__ == "__main__":
    main(ROOT / "build/demo", *sys.argv[1:2])
