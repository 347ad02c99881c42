"""Breakpoints in libc and the JIT interface, which tell when names or memory may have changed.

Once a call has returned, the feed or the mappings are read afresh, so threads that write at once,
failed calls and half-written lines need no care here. A call's data is looked at only to save that
second stop, where it concerns no wanted function.
"""

import mmap
import os
from collections.abc import Callable
from functools import partial
from typing import Protocol

import gdb

from ..feeds import symbols, target
from .abi import Abi
from .probe import ACCESS, Probe

OTHER_WRITES = ("writev", "pwrite64")
STREAM_OPENS = ("fopen", "fopen64", "fdopen")
BLOCK_WRITES = ("fwrite", "fwrite_unlocked")
BYTE_WRITES = ("fputc", "fputc_unlocked", "putc")
# With the place of the FILE among the arguments.
TEXT_WRITES = {
    **dict.fromkeys(("fputs", "fputs_unlocked"), 1),
    **dict.fromkeys(("fprintf", "__fprintf_chk", "vfprintf", "__vfprintf_chk"), 0),
}
PROTECTS = ("mprotect", "pkey_mprotect")
MAP_FIXED = 0x10
MAX_PEEK = 1 << 20


def _peek(address: int, size: int) -> bytes | None:
    return target.read(address, size) if 0 < size <= MAX_PEEK else None


class Listener(Protocol):
    """Each bool that an on_ or after_ method returns asks for a stop."""

    def is_feed(self, descriptor: int) -> bool: ...
    def descriptor_of(self, stream: int) -> int | None:
        """None unless the FILE is open on a feed."""

    def before_write(self, descriptor: int, data: bytes, buffered: bool) -> bool:
        """Returns whether on_write is wanted once these bytes have been written."""

    def on_write(self, search: bool) -> bool: ...
    def on_symfile(self, hook: int) -> bool: ...
    def before_remap(self, start: int, end: int, executable: bool, freed: bool) -> bool:
        """Returns whether after_remap is wanted."""

    def after_remap(self, start: int, end: int) -> bool: ...


class Hooks:
    def __init__(self, listener: Listener, abi: Abi) -> None:
        self._listener, self._abi = listener, abi
        self._groups: dict[str, dict[int, Probe]] = {}
        self._returns: dict[int, Probe] = {}
        self._after: dict[tuple[int, int], Callable[[], bool]] = {}  # By thread and return address.
        self._dozing: list[Probe] = []
        self._alarm: Probe | None = None
        self._members: dict[str, dict[str, Callable[[], bool]]] = {
            "writes": {"write": self._write}
            | dict.fromkeys(OTHER_WRITES, self._other_write)
            | dict.fromkeys(STREAM_OPENS, self._open)
            | {"_IO_file_open": self._file_open},
            "streams": dict.fromkeys(BLOCK_WRITES, self._block_write)
            | dict.fromkeys(BYTE_WRITES, self._byte_write)
            | {name: partial(self._text_write, index) for name, index in TEXT_WRITES.items()},
            "memory": dict.fromkeys(PROTECTS, self._protect)
            | dict.fromkeys(("mmap", "mmap64"), self._map)
            | {
                "munmap": partial(self._remap, executable=False, freed=True),
                "mremap": partial(self._remap, executable=False, freed=False),
            },
        }

    def select(self, groups: set[str], relocate: bool = False) -> None:
        """Keeps just these groups in place. `relocate` after modules have come or gone."""
        self.wake()
        for group in ("symfiles", *self._members):
            if relocate or (group in groups) != (group in self._groups):
                self._place(group, group in groups)
        if relocate or "writes" not in groups:
            for address in list(self._returns):
                if "writes" not in groups or not target.read(address, 1):
                    self._returns.pop(address).discard()

    def _actions(self, group: str) -> dict[int, Callable[[], bool]]:
        if group == "symfiles":
            return {h: partial(self._listener.on_symfile, h) for h in symbols.jit_interfaces()}
        members = self._members[group].items()
        return {address: action for name, action in members for address in symbols.in_libc(name)}

    def _place(self, group: str, wanted: bool) -> None:
        old, new = self._groups.pop(group, {}), {}
        for address, action in self._actions(group).items() if wanted else ():
            # The module may be gone, or not loaded yet at this point of a replay.
            if target.read(address, 1):
                new[address] = old.pop(address) if address in old else Probe(address, action)
        for probe in old.values():
            probe.discard()
        if wanted:
            self._groups[group] = new

    def sees_writes(self) -> bool:
        return bool(self._groups.get("writes"))

    def in_call(self) -> bool:
        """Whether a hooked call has begun and not returned."""
        return bool(self._after)

    def _then(self, action: Callable[[], bool]) -> None:
        """Runs `action` when the function just entered returns."""
        address = self._abi.return_address()
        self._after[gdb.selected_thread().global_num, address] = action
        if address not in self._returns:
            self._returns[address] = Probe(address, partial(self._returned, address))

    def _returned(self, address: int) -> bool:
        if action := self._after.pop((gdb.selected_thread().global_num, address), None):
            return action()
        if not any(awaited == address for _, awaited in self._after):
            self._returns.pop(address).discard()
        return False

    def _announcing(self, descriptor: int, data: bytes | None, buffered: bool) -> bool:
        self.wake()
        stop = self._listener.on_write(False)  # For the calls before this one.
        if data is None or self._listener.before_write(descriptor, data, buffered):
            self._then(partial(self._listener.on_write, False))
        return stop

    def doze(self, alarm: int | None) -> None:
        """Lets stdio's calls go by, until a feed is flushed or the byte at `alarm` is stored."""
        if alarm:
            self._alarm = Probe(alarm, self.wake, ACCESS)
        self._dozing = list(self._groups.get("streams", {}).values())
        for probe in self._dozing:
            probe.enabled = False

    def wake(self) -> bool:
        if self._alarm:
            self._alarm.discard()
        for probe in self._dozing:
            probe.enabled = True
        self._alarm, self._dozing = None, []
        return False

    def _write(self) -> bool:
        descriptor, data, size = self._abi.arguments(0, 1, 2)
        descriptor &= 0xFFFFFFFF
        if not self._listener.is_feed(descriptor):
            return False
        return self._announcing(descriptor, _peek(data, size), buffered=False)

    def _other_write(self) -> bool:
        if self._listener.is_feed(self._abi.arguments(0)[0] & 0xFFFFFFFF):
            self._then(partial(self._listener.on_write, False))
        return False

    def _open(self) -> bool:
        mode = target.read(self._abi.arguments(1)[0], 2) or b"r"
        if mode[:1] != b"r" or b"+" in mode:
            self._then(partial(self._listener.on_write, True))
        return False

    def _file_open(self) -> bool:
        """glibc's own, which freopen and every version of fopen come to."""
        if self._abi.arguments(2)[0] & os.O_ACCMODE:
            self._then(partial(self._listener.on_write, True))
        return False

    def _block_write(self) -> bool:
        data, size, count, stream = self._abi.arguments(0, 1, 2, 3)
        if (descriptor := self._listener.descriptor_of(stream)) is None:
            return False
        return self._announcing(descriptor, _peek(data, size * count), buffered=True)

    def _byte_write(self) -> bool:
        byte, stream = self._abi.arguments(0, 1)
        if (descriptor := self._listener.descriptor_of(stream)) is None:
            return False
        return self._announcing(descriptor, bytes([byte & 0xFF]), buffered=True)

    def _text_write(self, index: int) -> bool:
        if self._listener.descriptor_of(*self._abi.arguments(index)) is not None:
            self._then(partial(self._listener.on_write, False))
        return False

    def _map(self) -> bool:
        [flags] = self._abi.arguments(3)
        # A file that is mapped over code may be another view of that very code.
        freed = bool(flags & self._abi.map_anonymous)
        return bool(flags & MAP_FIXED) and self._remap(executable=False, freed=freed)

    def _protect(self) -> bool:
        return self._remap(executable=bool(self._abi.arguments(2)[0] & mmap.PROT_EXEC), freed=False)

    def _remap(self, executable: bool, freed: bool) -> bool:
        start, size = self._abi.arguments(0, 1)
        end = -(-(start + size) // mmap.PAGESIZE) * mmap.PAGESIZE
        if self._listener.before_remap(start, end, executable, freed):
            self._then(partial(self._listener.after_remap, start, end))
        return False
