"""Unwind a snapshot of a thread, saved in libunwindstack's offline layout."""

import argparse
import re
import sys

from ..report.escape import printable

_SYMFILE = re.compile(r"((?:0x)?[0-9a-f]{1,16})-((?:0x)?[0-9a-f]{1,16})=(.+)", re.I | re.S)


def _symfile(text: str) -> tuple[int, int, str]:
    match = _SYMFILE.fullmatch(text)
    if not match or int(match[1], 16) >= int(match[2], 16):
        raise argparse.ArgumentTypeError(
            f"{printable(text)} is not START-END=FILE, in hex and with START below END"
        )
    return int(match[1], 16), int(match[2], 16), match[3]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    parser.add_argument("--trace", action="store_true", help="print the rules applied, on stderr")
    parser.add_argument(
        "--jit-symfile",
        action="append",
        default=[],
        type=_symfile,
        metavar="START-END=FILE",
        help="a JIT's ELF symfile for a range of addresses; FILE is relative to DIR",
    )
    parser.add_argument("directory", metavar="DIR", help="holds maps.txt, regs.txt and *.data")


def run(arguments: argparse.Namespace) -> int:
    from ..snapshot import backtrace, reader

    trace: list[str] | None = [] if arguments.trace else None
    result = backtrace.unwind(reader.load(arguments.directory, arguments.jit_symfile), trace)
    sys.stderr.writelines(f"{line}\n" for line in trace or ())
    if arguments.json:
        import json

        print(json.dumps(result.to_json()))
    else:
        print(f"{result.to_text(methods=True)}The walk ended: {result.stop}.")
    return 0
