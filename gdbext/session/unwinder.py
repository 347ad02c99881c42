"""The native unwinder for the selected inferior, kept in step with it."""

import functools
import os
from collections.abc import Callable

import gdb

from .. import UserError
from .._native import Unwinder
from . import mappings
from .feeds import target

PAGE = 4096
ELF_MAGIC = b"\x7fELF"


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
        self.native = Unwinder(arch)
        self.register_names = self.native.register_names()
        self.mappings: list[mappings.Mapping] = []
        self.modules_stale = True  # Not even a module that is known can be relied on.
        self.resumed = True  # By the user, or by jitsrc.
        self.moved = True  # In any way: gdb also runs the target between stops of its own.
        self._paths: dict[tuple[int, str], str] = {}

    def sync(self) -> None:
        if not self.moved:
            return
        found = mappings.current()
        if found != self.mappings or self.modules_stale:
            files = {m.path: self._file_for(m) for m in reversed(found) if m.path and not m.offset}
            self.native.sync(
                [
                    (m.start, m.end, m.offset, m.executable, files.get(m.path or "", m.path))
                    for m in found
                ]
            )
        self.mappings = found
        self.modules_stale = self.resumed = self.moved = False

    def _file_for(self, header: mappings.Mapping) -> str:
        """The file that a mapping came from. A program is often rebuilt after it was recorded, and
        a path may be another machine's or container's; given none, the unwinder reads memory."""
        assert header.path
        key = (header.start, header.path)
        if key not in self._paths:
            self._paths[key] = header.path
            # The first page of a module has its layout and its build id.
            size = min(64 if header.writable else PAGE, header.end - header.start)
            if header.path.startswith("/") and target.read(header.start, 4) == ELF_MAGIC:
                inferior, page = gdb.selected_inferior(), target.read(header.start, size) or b""
                root = f"/proc/{inferior.pid}/root"
                paths = (header.path, root + header.path, inferior.progspace.filename)
                gone = f"{header.path.removesuffix(' (deleted)')} (deleted)"
                self._paths[key] = next((p for p in paths if p and _begins_like(p, page)), gone)
        return self._paths[key]


def _begins_like(path: str, page: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            start = file.read(len(page))
    except OSError:
        return False
    return start.startswith(ELF_MAGIC) and page.startswith(start)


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
    """Call it when the target has moved without gdb's seeing it."""
    note_movement()
    if _space:
        _space.resumed = True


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


def _on_module_added(_: object) -> None:
    invalidate()
    if _space and _space.mappings and _space.mappings[-1].assumed:
        _space.modules_stale = True


def _on_module_removed(event: gdb.FreeObjFileEvent) -> None:
    invalidate()
    if _space and not (event.objfile.filename or "<").startswith("<"):  # Not a JIT's symfile.
        _space.modules_stale = True


gdb.events.cont.connect(lambda _: invalidate())
gdb.events.stop.connect(lambda _: invalidate())
gdb.events.inferior_call.connect(lambda _: invalidate())
gdb.events.memory_changed.connect(lambda _: note_movement())
gdb.events.new_objfile.connect(_on_module_added)
gdb.events.free_objfile.connect(_on_module_removed)
