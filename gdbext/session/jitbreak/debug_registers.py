"""The processor's debug registers: how many there are, and how many the user has taken."""

import itertools

import gdb

from ..feeds import target
from . import abi

WATCHPOINTS = (gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT)


def total(machine: abi.Abi) -> int:
    """How many hardware breakpoints fit. A stub is asked: rr may keep some for itself."""
    if target.kind() in ("native", "qemu"):
        return machine.debug_registers if target.kind() == "native" else 0
    pc = abi.register("pc")
    places = (f"1,{pc + 4 * i:x},{len(machine.trap)}" for i in range(16))
    taken = list(itertools.takewhile(lambda place: target.ask(f"Z{place}") == b"OK", places))
    for place in taken:
        target.ask(f"z{place}")
    return len(taken)


def users() -> tuple[int, int]:
    """How many hardware breakpoints and watchpoints the user has enabled."""
    kinds = [each.type for each in gdb.breakpoints() if each.visible and each.enabled]
    return kinds.count(gdb.BP_HARDWARE_BREAKPOINT), sum(map(kinds.count, WATCHPOINTS))
