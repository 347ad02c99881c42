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
        with contextlib.suppress(OSError, OverflowError):
            return b"" if self._memory is None else os.pread(self._memory, size, address)
        return b""

    def _write(self, address: int, data: bytes) -> None:
        assert self._memory is not None
        os.pwrite(self._memory, data, address)

    def note(self, function: Function) -> None:
        """Call it before a trap goes in."""
        self._donors.pop(function, None)
        size = min(CONTEXT, function.end - function.start)
        self._donors[function] = target.read(function.start, size) or b""
        if len(self._donors) > MAX_DONORS:
            del self._donors[next(iter(self._donors))]

    def any_used(self) -> bool:
        return bool(self._donors) and self._memory is not None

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
        if not self.any_used() or self._read(address, size) != self._trap:
            return False
        rest = self._read(address + size, CONTEXT - size)

        def likeness(donor: Function) -> tuple[bool, bool, float]:
            # Relocation changes some bytes of a copy. Zeros are alike in all code.
            pairs = zip(self._donors[donor][size:], rest, strict=False)
            same = [a == b for a, b in pairs if a or b]
            share = sum(same) / max(len(same), 1)
            return share >= (0.5 if donor.name == name else 0.75), donor.name == name, share

        donor = max(reversed(self._donors), key=likeness)
        if not likeness(donor)[0] or self._donors[donor][:size] == self._trap:
            return False
        self._write(address, self._donors[donor][:size])
        return True
