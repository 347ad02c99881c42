"""Keeps software breakpoints from corrupting code that the engine overwrites or copies.

gdb and rr hide their traps from every read, and on removing one they put back the byte that they
saw when inserting it, whatever has been stored since. So this reads and repairs the process's real
memory, through /proc.
"""

import contextlib
import os
from collections.abc import Iterator

from ..feeds import target
from ..functions import Function

CONTEXT = 32  # How many of a function's first bytes are kept, to know a copy of it by.
MAX_DONORS = 1 << 16


def _likeness(one: bytes, other: bytes) -> float:
    """The share of bytes that agree. Zeros are alike in all code, so they do not count."""
    same = [a == b for a, b in zip(one, other, strict=False) if a or b]
    return sum(same) / max(len(same), 1)


def _start_of(function: Function) -> bytes:
    return target.read(function.start, min(CONTEXT, function.end - function.start)) or b""


class Traps:
    def __init__(self, trap: bytes) -> None:
        self._trap = trap
        self._memory: int | None = None
        # The first bytes of each function that has held a trap, even if it is gone by now.
        self._donors: dict[Function, bytes] = {}

    def open(self, pid: int | None) -> None:
        """`pid` is None where traps are not ours to look after: qemu, gdbserver, `record full`."""
        self.close()
        if pid:
            with contextlib.suppress(OSError):
                self._memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)

    def close(self) -> None:
        if self._memory is not None:
            os.close(self._memory)
        self._memory = None

    def _read(self, address: int, size: int) -> bytes:
        try:
            return b"" if self._memory is None else os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def _write(self, address: int, data: bytes) -> None:
        assert self._memory is not None
        os.pwrite(self._memory, data, address)

    def note(self, function: Function) -> None:
        """Call it before a trap goes in."""
        self._donors.pop(function, None)
        self._donors[function] = _start_of(function)
        if len(self._donors) > MAX_DONORS:
            del self._donors[next(iter(self._donors))]

    def is_replaced(self, function: Function) -> bool:
        """Whether other code has taken its place since note(), rather than a patch."""
        before = self._donors.get(function, b"")
        # An engine may announce a function before it fills the memory in.
        return len(set(before)) > 1 and _likeness(before, _start_of(function)) < 0.5

    def any_used(self) -> bool:
        return bool(self._donors) and self._memory is not None

    def is_at(self, address: int) -> bool:
        return self.any_used() and self._read(address, len(self._trap)) == self._trap

    def overwritten(self, address: int) -> bool:
        return self._read(address, len(self._trap)) not in (self._trap, b"")

    @contextlib.contextmanager
    def removing(self, address: int) -> Iterator[None]:
        """Whatever the engine has stored over the trap is still there after this block."""
        stored = self._read(address, len(self._trap))
        yield
        if stored != self._trap and self._read(address, len(stored)) != stored:
            self._write(address, stored)

    def mend_copy(self, address: int, name: str | None = None) -> bool:
        """If the code at `address` is a copy of a function with its trap in, takes the trap out."""
        size = len(self._trap)
        if not self.is_at(address):
            return False
        rest = self._read(address + size, CONTEXT - size)

        def likeness(donor: Function) -> tuple[bool, bool, float]:
            share = _likeness(self._donors[donor][size:], rest)  # A copy may be relocated.
            return share >= (0.5 if donor.name == name else 0.75), donor.name == name, share

        donor = max(reversed(self._donors), key=likeness)
        if not likeness(donor)[0] or self._donors[donor][:size] == self._trap:
            return False
        self._write(address, self._donors[donor][:size])
        return True
