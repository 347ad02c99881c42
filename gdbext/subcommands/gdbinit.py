"""Print the line that loads this installation, for `jitsrc gdbinit >> ~/.gdbinit`."""

import argparse
import os
import sys

from .. import UserError


def source_command() -> str:
    """gdb's `source` takes the rest of the line as it stands, so nothing is quoted."""
    loader = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "jitsrc.py")
    if "\n" in loader:
        raise UserError(f"gdb cannot source {loader}; install under a path with no line break.")
    return f"source {loader}"


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    sys.stdout.buffer.write(os.fsencode(source_command()) + b"\n")
    return 0
