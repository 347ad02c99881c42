"""The names of JIT functions, as they hold at the present moment."""

import heapq
import os
import re
from typing import NamedTuple

import gdb

from .._native import FunctionTable
from ..report import functions as report
from ..report.escape import printable
from . import mappings, unwinder
from .charset import path_setting
from .feeds import Source, symbols, symfiles, target
from .feeds.files import Files, regular_file

MAX_COMPLETIONS = 1000
NOT_MODULES = ("[anon", "[heap", "/memfd:", "/dev/zero")


class Function(NamedTuple):
    name: str
    start: int
    end: int  # Exclusive.


def _edition(path: str) -> object:
    status = regular_file(path)
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)


class Names:
    """The table of one process, and the feeds that fill it."""

    def __init__(self, key: tuple[object, ...], named: str) -> None:
        self.key = key
        self.named = named
        self.inferior = gdb.selected_inferior().num
        self.stale = True
        self.source: Source
        self.replay = target.kind() == "rr"
        if self.replay:
            from .feeds.recorded import Recorded

            self.source = Recorded(named)
        else:
            self.source = Files(named)
        self._scanned: FunctionTable | None = None
        self._edition: object = None

    @property
    def table(self) -> FunctionTable:
        return self.source.table

    def update(self, search: bool) -> None:
        """Follows the files. With `search`, looks for new ones too."""
        self.source.update(search)
        if self._scanned is not self.table:
            symfiles.scan(self.table)
            self._scanned = self.table

    def refresh(self) -> None:
        if _state.calling and self.replay:
            return  # The call is no part of the recording, and asking rr the time would end it.
        # Only the user can change a file while the target stands still.
        if self.named and (edition := _edition(self.named)) != self._edition:
            self.stale, self._edition = True, edition
        if self.stale:
            self._scanned = None
        if self.stale or _state.running:
            self.update(search=self.stale)
            self.stale = False

    def announces(self) -> bool:
        return bool(self.source.feeds()) or self.table.any_announced()


class State:
    names: Names | None = None
    running = False
    calling = False  # The user has called a function in the target.
    jumps = 0


_state = State()


def _drop() -> None:
    if _state.names:
        _state.names.source.close()
    _state.names = None


def names() -> Names | None:
    """The selected process's names, not yet brought to the present. None if there is none."""
    inferior = gdb.selected_inferior()
    if not inferior.pid or not inferior.connection or not gdb.selected_thread():
        return None
    named = path_setting("names")
    key = (inferior.connection_num, inferior.pid, named)
    if not _state.names or _state.names.key != key:
        _drop()
        _state.names = Names(key, named)
    return _state.names


def _table() -> FunctionTable:
    current = names()
    if not current:
        return FunctionTable()
    current.refresh()
    return current.table


def any_announced() -> bool:
    return _table().any_announced()


def at(address: int) -> Function | None:
    found = _table().at(address)
    # No feed tells of memory that is unmapped.
    return Function(*found) if found and target.read(address, 1) else None


def is_generated(address: int) -> bool:
    """Whether it lay outside the modules, when the mappings were last read."""
    if gdb.solib_name(address):
        return False
    mapping = mappings.at(unwinder.space().mappings, address)
    if not mapping or not mapping.path:
        return True
    return mapping.permissions[3] == "s" or mapping.path.startswith(NOT_MODULES)


def name_at(address: int, gdbs: str | None = None) -> str | None:
    """The name that holds now, for code that gdb calls `gdbs`.

    gdb keeps the JIT symfiles that it has seen, wherever a replay is moved to.
    """
    if gdbs and not (target.kind() == "rr" and symbols.jit_interfaces() and is_generated(address)):
        return gdbs
    function = at(address)
    return reconcile(gdbs, function.name if function else None)


def reconcile(gdbs: str | None, ours: str | None) -> str | None:
    """The name to show for generated code."""
    if not ours:  # A reader plug-in gives gdb names from symfiles that are not ELF.
        return None if any_announced() else gdbs
    # gdb takes its name from the debug information, where it may be shorter.
    same = gdbs and re.search(rf"(?<![^\W_]){re.escape(gdbs)}(?![^\W_])", ours)
    return gdbs if same else ours


def so_far() -> list[Function]:
    """Those that hold now, and those that have ended."""
    return [*map(Function._make, _table().search("", True))]


def _search(pattern: str) -> list[Function]:
    found = map(Function._make, _table().search("" if pattern == "*" else pattern))
    pages: dict[int, bool] = {}

    def mapped(page: int) -> bool:
        if page not in pages:
            pages[page] = bool(target.read(page << 12, 1))
        return pages[page]

    return [function for function in found if mapped(function.start >> 12)]


def named(pattern: str) -> list[Function]:
    """Those whose names contain `pattern`, by address. `*` is all of them.

    node also announces bytecode, so what is not executable is left out, unless it is all there is.
    """
    found = _search(pattern)
    maps = mappings.current() if found else []
    return [f for f in found if (m := mappings.at(maps, f.start)) and m.executable] or found


def completions(text: str, word: str | None) -> list[str]:
    """For a gdb completer: what may stand for `word`, the end of `text`, a piece of a name."""
    if word is None or not text.endswith(word):
        return []
    found = [name for name, _, _ in _table().search(text) if name.isprintable()]
    starting = [name for name in found if name.startswith(text)]
    tails = starting or [name[name.index(text) :] for name in found]
    # gdb types out what those that it keeps have in common, so it must keep the last one too.
    chosen = [max(tails), *heapq.nsmallest(MAX_COMPLETIONS, tails)] if tails else []
    return [tail[len(text) - len(word) :] for tail in chosen]


def describe(pattern: str) -> str:
    """`info jitsrc functions`."""
    current = names()
    if not current:
        return "There is no process, so there are no JIT functions.\n"
    found = _search(pattern)
    notes = []
    if not current.announces():
        notes.append(report.NONE_SO_FAR)
    elif not found:
        notes.append(f"No JIT function{f' matches {pattern}' if pattern else 's'} now.")
    # A replay has the files that its program wrote, though they be gone from the disk.
    feeds, named = current.source.feeds(), current.named
    read = any(os.path.basename(feed.path) == os.path.basename(named) for feed in feeds)
    if named and not (read or regular_file(named)):
        notes.append(f"{named} is not a file; change it with `set jitsrc names`.")
    for feed in feeds:
        _, count, first = current.table.status(feed.number)
        if count:
            notes.append(report.rejected(feed.path, first, count))
    return report.function_lines(found) + "".join(f"{printable(note)}\n" for note in notes)


def invalidate() -> None:
    """Call it when the target has moved without gdb's seeing it."""
    _state.jumps += 1
    if _state.names:
        _state.names.stale = True


def jumps() -> int:
    """A count that changes whenever invalidate() is called."""
    return _state.jumps


def calling() -> bool:
    return _state.calling


def _on_resume(_: object) -> None:
    _state.running = True


def _on_stop(_: object) -> None:
    _state.running = False
    if _state.names:
        _state.names.stale = True


def _on_call(event: object) -> None:
    _state.calling = isinstance(event, gdb.InferiorCallPreEvent)
    if _state.names and not _state.names.replay:
        _state.names.stale = True


def _on_module(event: gdb.NewObjFileEvent) -> None:
    is_exec = _state.running and symbols.is_program(event.new_objfile)
    if is_exec and _state.names and not _state.names.replay:
        _drop()


def _on_exit(event: object) -> None:
    _on_stop(event)
    invalidate()


def _on_disconnect(event: gdb.ConnectionEvent) -> None:
    if _state.names and _state.names.key[0] == event.connection.num:
        _drop()


gdb.events.cont.connect(_on_resume)
gdb.events.stop.connect(_on_stop)
gdb.events.inferior_call.connect(_on_call)
gdb.events.new_objfile.connect(_on_module)
gdb.events.exited.connect(_on_exit)
gdb.events.connection_removed.connect(_on_disconnect)
gdb.events.gdb_exiting.connect(lambda _: _drop())
