"""The functions announced through the GDB JIT interface, read from the target's own list."""

from ..._native import FunctionTable
from .. import unwinder
from . import symbols, target

FEED = 0  # The engine withdraws these itself, so they are believed before any file.


def scan(table: FunctionTable) -> None:
    if descriptors := sorted(set(symbols.jit_interfaces().values())):
        table.scan_symfiles(FEED, unwinder.space().arch, target.read, descriptors)


def notice(table: FunctionTable, hook: int, undo: bool) -> None:
    """The target is at `hook`. With `undo`, it has come there backwards."""
    descriptor = symbols.jit_interfaces()[hook]
    table.notice_symfile(FEED, unwinder.space().arch, target.read, descriptor, undo)
