"""The `jitsrc` program. Each subcommand is a module of subcommands/."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from . import UserError, __version__
from .report.escape import printable

# Each has configure(parser) and run(arguments) -> exit status. Its docstring is its help.
SUBCOMMANDS = [
    "gdbinit",
    "doctor",
    "unwind",
]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="jitsrc", description="Tools that go with gdb's jitsrc.")
    parser.add_argument("--version", action="version", version=f"jitsrc {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in SUBCOMMANDS:
        module = importlib.import_module(f".subcommands.{name}", __package__)
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(subparser)
        subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        print("jitsrc: out of memory.", file=sys.stderr)
        return 1
    except (UserError, OSError) as error:
        print(f"jitsrc: {printable(str(error))}", file=sys.stderr)
        return 1
    return status
