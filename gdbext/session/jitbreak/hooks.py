"""Breakpoints in libc and the JIT interface, which tell when names or memory may have changed.

The hooks carry no data. Once a call has returned, the feed or the mappings are read afresh, so
threads that write at once, failed calls and half-written lines need no care here.
"""

import mmap
from collections.abc import Callable
from functools import partial
from typing import Protocol

import gdb

from ..feeds import symbols, target
from .abi import Abi
from .probe import Probe

WRITES = ("write", "writev", "pwrite64")
STREAM_OPENS = ("fopen", "fopen64", "fdopen")
# With the place of the FILE among the arguments.
STREAM_WRITES = {
    **dict.fromkeys(("fwrite", "fwrite_unlocked"), 3),
    **dict.fromkeys(("fputs", "fputs_unlocked", "fputc", "putc"), 1),
    **dict.fromkeys(("fprintf", "__fprintf_chk", "vfprintf", "__vfprintf_chk"), 0),
}
PROTECTS = ("mprotect", "pkey_mprotect")


class Listener(Protocol):
    """Each bool that it returns asks for a stop, but for the first two."""

    def is_feed(self, descriptor: int) -> bool: ...
    def is_feed_stream(self, stream: int) -> bool: ...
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
        self._members: dict[str, dict[str, Callable[[], bool]]] = {
            "writes": dict.fromkeys(WRITES, self._write) | dict.fromkeys(STREAM_OPENS, self._open),
            "streams": {
                name: partial(self._stream_write, index) for name, index in STREAM_WRITES.items()
            },
            "memory": dict.fromkeys(PROTECTS, self._protect)
            | {
                "munmap": partial(self._remap, executable=False, freed=True),
                "mremap": partial(self._remap, executable=False, freed=False),
            },
        }

    def select(self, groups: set[str], relocate: bool = False) -> None:
        """Keeps just these groups in place. `relocate` after modules have come or gone."""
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
        action = self._after.pop((gdb.selected_thread().global_num, address), None)
        return action() if action else False

    def _write(self) -> bool:
        if self._listener.is_feed(self._abi.argument(0) & 0xFFFFFFFF):
            self._then(partial(self._listener.on_write, False))
        return False

    def _open(self) -> bool:
        mode = target.read(self._abi.argument(1), 2) or b"r"
        if mode[:1] != b"r" or b"+" in mode:
            self._then(partial(self._listener.on_write, True))
        return False

    def _stream_write(self, index: int) -> bool:
        if self._listener.is_feed_stream(self._abi.argument(index)):
            self._then(partial(self._listener.on_write, False))
        return False

    def _protect(self) -> bool:
        return self._remap(executable=bool(self._abi.argument(2) & mmap.PROT_EXEC), freed=False)

    def _remap(self, executable: bool, freed: bool) -> bool:
        start = self._abi.argument(0)
        end = -(-(start + self._abi.argument(1)) // mmap.PAGESIZE) * mmap.PAGESIZE
        if self._listener.before_remap(start, end, executable, freed):
            self._then(partial(self._listener.after_remap, start, end))
        return False
