"""Check gdb, its Python, the extension, the pattern files and rr, and say how to fix each."""

import argparse
import os

from ..report.escape import printable
from .gdbinit import source_command


def configure(parser: argparse.ArgumentParser) -> None:
    for name in ("gdb", "rr"):
        parser.add_argument(
            f"--{name}",
            default=os.environ.get(name.upper()) or name,
            metavar="PROGRAM",
            help=f"the {name} to check (default: ${name.upper()}, or else {name})",
        )


def run(arguments: argparse.Namespace) -> int:
    from itertools import chain

    from ..doctor import FAIL, debugger, recorder

    status = 0
    for found in chain(
        debugger.check(arguments.gdb, source_command()), recorder.check(arguments.rr)
    ):
        print(f"{found.level:5}{found.subject:21}{printable(found.detail)}", flush=True)
        for line in found.remedy.splitlines():
            print(f"{'':26}{printable(line)}")
        status |= found.level == FAIL
    return status
