"""The native unwinder for the selected inferior, kept in step with it."""

import contextlib
import functools
from collections.abc import Callable

import gdb

from .. import UserError
from .._native import Unwinder
from . import mappings
from .feeds import target


@functools.cache
def _native_name(gdb_name: str) -> str | None:
    family = gdb_name.removesuffix(":intel")
    if family.startswith("mips") and target.word_size() == 8:
        return "mips64" if target.byte_order() == "little" else "mips64be"
    if family.startswith("arm"):
        return "arm"
    return {"i386:x86-64": "x86-64", "i386": "x86", "aarch64": "aarch64"}.get(family)


class Space:
    """One process's unwinder, and how far it can be trusted to be current."""

    def __init__(self, key: tuple[object, ...], arch: str) -> None:
        self.key = key
        self.arch = arch
        connection = gdb.selected_inferior().connection
        self.is_local = connection is not None and connection.type == "native"
        self.native = Unwinder(arch)
        self.register_names = self.native.register_names()
        self.mappings: list[mappings.Mapping] = []
        self._headers: dict[str | None, int] = {}  # Where each file's start is mapped.
        self._code_paths: set[str | None] = set()
        self.modules_stale = True  # Not even a module that is known can be relied on.
        self.resumed = True  # By the user, or by jitsrc.
        self.moved = True  # In any way: gdb also runs the target between stops of its own.

    def sync(self) -> None:
        if self.moved:
            self._use(mappings.current())
            self.modules_stale = self.resumed = self.moved = False

    def sync_within_frame(self, address: int) -> None:
        """As much of sync as is safe while gdb is building the frame that runs at `address`."""
        if self.is_local:
            self.sync()
        elif self.moved and self.mappings and not gdb.solib_name(address):
            self._use(mappings.with_code_at(self.mappings, address))

    def _use(self, found: list[mappings.Mapping]) -> None:
        if self.modules_stale or (found is not self.mappings and found != self.mappings):
            self.native.sync(native_maps(found))
            # Backwards, so that the lowest of a file's stays.
            self._headers = {m.path: m.start for m in reversed(found) if not m.offset}
            self._code_paths = {m.path for m in found if m.executable}
        self.mappings = found

    def is_module(self, path: str | None) -> bool:
        """Whether a mapping is of a compiled file, as opposed to a JIT's memory, named or not."""
        if not path or path.startswith("["):
            return path in ("[vdso]", "[vsyscall]", "[sigpage]")
        return path in self._headers and target.read(self._headers[path], 4) == b"\x7fELF"

    def has_generated_code(self) -> bool:
        return None in self._code_paths or not all(map(self.is_module, self._code_paths))


def native_maps(found: list[mappings.Mapping]) -> list[tuple[int, int, int, bool, str | None]]:
    return [(m.start, m.end, m.offset, m.executable, m.path) for m in found]


_space: Space | None = None


def space() -> Space:
    """The selected inferior's, not yet brought to the present."""
    global _space
    inferior = gdb.selected_inferior()
    if not inferior.pid:
        raise UserError("There is no process; run the program, or open a core or a recording.")
    key = (inferior.connection_num, inferior.pid, inferior.architecture().name())
    if not _space or _space.key != key:
        arch = _native_name(key[2])
        if not arch:
            raise UserError(f"jitsrc cannot unwind {key[2]}; use `bt`.")
        _space = Space(key, arch)
    return _space


def synced() -> Unwinder:
    """The unwinder, with the modules of the present moment."""
    current = space()
    current.sync()
    return current.native


def note_movement() -> None:
    """The target may have run a little."""
    if _space:
        _space.moved = True
        _space.native.target_moved()


def invalidate() -> None:
    """Call it when the target has moved without gdb's seeing it, once gdb may talk to it again."""
    _on_run(None)
    prepare()


def prepare() -> None:
    """Reads now the maps that cannot be read while gdb is building a frame."""
    with contextlib.suppress(gdb.error, UserError):
        if not space().is_local:
            synced()


def registers(read_register: Callable[[str], gdb.Value]) -> dict[str, int]:
    """A frame's general registers as the unwinder takes them, without those that are not saved."""
    current = space()
    mask = (1 << (32 if current.arch in ("x86", "arm") else 64)) - 1
    found = {}
    for name in ("pc", *current.register_names):
        try:
            found[name] = int(read_register(name)) & mask
        except gdb.error:
            continue
    if current.arch == "arm" and int(read_register("cpsr")) & 0x20:
        found["pc"] |= 1
    return found


def describe(argument: str) -> str:
    """`info jitsrc stats`"""
    from ..report.backtrace import stats_text

    if argument:
        raise UserError("`info jitsrc stats` takes no argument.")
    return stats_text((_space.native if _space else Unwinder("x86-64")).stats())


def _on_module_removed(event: gdb.FreeObjFileEvent) -> None:
    if _space and not (event.objfile.filename or "<").startswith("<"):  # Not a JIT's symfile.
        _space.modules_stale = _space.moved = True


def _on_run(_: object) -> None:
    note_movement()
    if _space:
        _space.resumed = True


def _on_stop(event: object) -> None:
    if _space and _space.is_local:  # Any other is read at each stop, in commands/unwinder.py.
        _on_run(event)


gdb.events.cont.connect(_on_run)
gdb.events.stop.connect(_on_stop)
gdb.events.inferior_call.connect(_on_run)
gdb.events.memory_changed.connect(lambda _: note_movement())
gdb.events.new_objfile.connect(lambda _: note_movement())
gdb.events.free_objfile.connect(_on_module_removed)
