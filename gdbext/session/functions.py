"""The names of JIT functions, as they hold at the present moment."""

from typing import NamedTuple

import gdb

from .._native import FunctionTable
from .feeds import target
from .feeds.files import Files


class Function(NamedTuple):
    name: str
    start: int
    end: int  # Exclusive.


class Names:
    """The table of one process, and the feeds that fill it."""

    def __init__(self, key: tuple[object, ...], named: str) -> None:
        self.key = key
        self.source = Files(named)
        self.stale = True

    @property
    def table(self) -> FunctionTable:
        return self.source.table

    def refresh(self) -> None:
        if self.stale or _running:
            self.source.update()
            self.stale = False


_names: Names | None = None
_running = False


def names() -> Names | None:
    """The selected process's names, not yet brought to the present. None if there is none."""
    global _names
    inferior = gdb.selected_inferior()
    if not inferior.pid or not inferior.connection or target.kind() == "rr":
        return None
    named = str(gdb.parameter("jitsrc names") or "")
    key = (inferior.connection_num, inferior.pid, named)
    if not _names or _names.key != key:
        _names = Names(key, named)
    return _names


def _table() -> FunctionTable:
    current = names()
    if not current:
        return FunctionTable()
    current.refresh()
    return current.table


def at(address: int) -> Function | None:
    found = _table().at(address)
    return Function(*found) if found else None


def named(pattern: str) -> list[Function]:
    """Those whose names contain `pattern`, by address. `*` is all of them."""
    return [Function(*found) for found in _table().search("" if pattern == "*" else pattern)]


def complete(text: str) -> list[str]:
    """The whole names that start with `text`."""
    return sorted({name for name, _, _ in _table().search(text) if name.startswith(text)})


def invalidate() -> None:
    """Call it when the target has moved without gdb's seeing it."""
    if _names:
        _names.stale = True


def _on_resume(_: object) -> None:
    global _running
    _running = True


def _on_stop(_: object) -> None:
    global _running
    _running = False
    invalidate()


gdb.events.cont.connect(_on_resume)
gdb.events.stop.connect(_on_stop)
gdb.events.exited.connect(_on_stop)
