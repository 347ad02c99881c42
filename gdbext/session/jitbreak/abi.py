"""What jitbreak must know of an architecture: calls, traps and debug registers."""

from typing import NamedTuple

import gdb

from ... import UserError
from ..feeds import target


class Abi(NamedTuple):
    passing: tuple[str, ...]  # The registers for arguments. Empty if they go on the stack.
    link: str  # Empty if a call pushes its return address.
    trap: bytes  # gdb's software breakpoint, in little-endian order.
    debug_registers: int  # For instructions, on every processor.
    map_anonymous: int = 0x20

    def _stack_word(self, index: int) -> int:
        size = target.word_size()
        return int.from_bytes(target.read(register("sp") + index * size, size) or b"", "little")

    def arguments(self, *indices: int) -> list[int]:
        """On entry to a function."""
        if not self.passing:
            return [self._stack_word(index + 1) for index in indices]
        return registers(*(self.passing[index] for index in indices))

    def return_address(self) -> int:
        """On entry to a function."""
        return register(self.link) & ~1 if self.link else self._stack_word(0)


# By the start of gdb's name for each. The first to match is taken.
ABIS = {
    "i386:x86-64": Abi(("rdi", "rsi", "rdx", "rcx"), "", b"\xcc", 4),
    "i386": Abi((), "", b"\xcc", 4),
    "aarch64": Abi(("x0", "x1", "x2", "x3"), "x30", b"\0\0\x20\xd4", 2),
    "arm": Abi(("r0", "r1", "r2", "r3"), "lr", b"\xf0\x01\xf0\xe7", 0),
    "mips": Abi(("a0", "a1", "a2", "a3"), "ra", b"\x0d\0\x05\0", 0, 0x800),
}


def registers(*names: str) -> list[int]:
    values = map(gdb.newest_frame().read_register, names)
    return [int(value) & (1 << 8 * value.type.sizeof) - 1 for value in values]


def register(name: str) -> int:
    return registers(name)[0]


def current() -> Abi:
    name = gdb.selected_inferior().architecture().name()
    for prefix, abi in ABIS.items():
        if name.startswith(prefix):
            return abi
    raise UserError(f"jitbreak does not know {name}; it knows x86, AArch64, ARM and MIPS.")
