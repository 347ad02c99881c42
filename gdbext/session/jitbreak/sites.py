"""Puts a breakpoint of the right kind on the first instruction of each wanted function.

A hardware breakpoint leaves the code alone, so they are used first. Software ones take the rest,
except where code cannot be written, and going backwards under rr, which they hang or kill.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from .. import mappings
from ..feeds import target
from ..functions import Function
from . import probe
from .probe import Probe
from .traps import Traps

HARDWARE, SOFTWARE = "hardware", "software"
NOT_EXECUTABLE, STARVED = "not executable", "no hardware breakpoint left"
REPLACED = "replaced by code with no name"
CHECKED_PER_HOOK = 32


class Site(NamedTuple):
    probe: Probe
    hardware: bool
    needs_hardware: bool
    exposed: bool  # The engine can store to it without a system call first.


class Sites:
    def __init__(self, traps: Traps, on_hit: Callable[[int], bool]) -> None:
        self.wanted: dict[int, Function] = {}
        self.starved: set[int] = set()
        self.overwritten: dict[int, Function] = {}  # Calls of these may have been missed.
        self.backward = False
        self.registers = 0  # Debug registers that are ours to use.
        self.spare_registers = 0  # How many of them to leave, where a trap would do.
        self._armed: dict[int, Site] = {}
        self._hardware: set[int] = set()
        self._exposed: dict[int, None] = {}  # In the order in which they are to be checked.
        self._trapped: set[int] = set()  # These have held a trap since they were announced.
        self._replaced: set[int] = set()
        self._traps, self._on_hit = traps, on_hit

    def state(self, address: int) -> str:
        if site := self._armed.get(address):
            return HARDWARE if site.hardware else SOFTWARE
        if address in self._replaced:
            return REPLACED
        return STARVED if address in self.starved else NOT_EXECUTABLE

    def probe(self, address: int) -> Probe:
        return self._armed[address].probe

    def has_a_spare_register(self) -> bool:
        return not self.spare_registers and len(self._hardware) < self.registers

    def within(self, start: int, end: int) -> list[int]:
        return [address for address in self.wanted if start <= address < end]

    def forget(self, address: int) -> None:
        self.disarm(address)
        self.wanted.pop(address, None)
        self.overwritten.pop(address, None)
        self._trapped.discard(address)
        self._replaced.discard(address)

    def disarm(self, address: int) -> None:
        self.starved.discard(address)
        self._exposed.pop(address, None)
        self._hardware.discard(address)
        if site := self._armed.pop(address, None):
            with self._traps.removing(address):
                site.probe.discard()

    def _arm(self, address: int, hardware: bool, needs_hardware: bool, exposed: bool) -> None:
        self.disarm(address)
        function = self.wanted[address]
        # A trap could land in the middle of one of the new instructions.
        if not self.backward and address in self._trapped and self._traps.is_replaced(function):
            if address not in self._replaced:
                self._replaced.add(address)
                self.overwritten[address] = function
            return
        self._replaced.discard(address)
        if hardware:
            self._hardware.add(address)
        else:
            self._traps.note(function)
            self._trapped.add(address)
            if exposed:
                self._exposed[address] = None
        kind = probe.HARDWARE if hardware else probe.SOFTWARE
        placed = Probe(address, partial(self._on_hit, address), kind)
        self._armed[address] = Site(placed, hardware, needs_hardware, exposed)

    def _free_a_register(self) -> bool:
        for address in self._hardware:
            if not (site := self._armed[address]).needs_hardware:
                self._arm(address, False, False, site.exposed)
                return True
        return False

    def review(self, addresses: Iterable[int]) -> None:
        """Arms, disarms or changes each of these, as its memory now calls for."""
        todo = [*addresses]
        if len(self._hardware) < self.registers:
            todo += self.starved
        while len(self._hardware) > self.registers - self.spare_registers and not self.backward:
            if not self._free_a_register():
                break
        for address in sorted(self._hardware)[max(self.registers, 0) :]:
            self.disarm(address)
            todo.append(address)
        maps = mappings.current() if todo else []
        for address in todo:
            self._review(address, mappings.at(maps, address))

    def _review(self, address: int, mapping: mappings.Mapping | None) -> None:
        site = self._armed.get(address)
        # Going backwards, memory that is gone or writable now was code at the time of its calls.
        if not (self.backward or (mapping and mapping.executable)):
            if not (site and site.hardware and mapping):
                self.disarm(address)
            return
        # The kernel lets a debugger write to read-only memory only if it is private. qemu-user
        # keeps its breakpoints out of memory altogether.
        locked = mapping and mapping.permissions == "r-xs" and target.kind() != "qemu"
        needs = self.backward or bool(locked)
        exposed = bool(mapping and mapping.writable)
        if site and (site.hardware or not needs):
            self._armed[address] = site._replace(needs_hardware=needs, exposed=exposed)
            self._exposed.pop(address, None)
            if exposed and not site.hardware:
                self._exposed[address] = None
            return
        free = self.registers - len(self._hardware)
        if not needs:
            self._arm(address, free > self.spare_registers, needs, exposed)
        elif free > 0 or (not self.backward and self._free_a_register()):
            self._arm(address, True, needs, exposed)
        else:
            self.disarm(address)
            self.starved.add(address)

    def lift(self, addresses: Iterable[int]) -> None:
        """Takes the traps out of memory that is about to be written, moved or unmapped."""
        for address in addresses:
            if address not in self._hardware:
                self.disarm(address)

    def mend(self, stepped_over: int | None, thorough: bool) -> None:
        """Puts back the traps that the engine has stored over, keeping what it stored.

        It must be `thorough` before gdb removes them. Until then a few are checked, in turn.
        """
        if thorough:
            suspects = [address for address in self._armed if address not in self._hardware]
        else:
            suspects = list(itertools.islice(self._exposed, CHECKED_PER_HOOK))
            for address in suspects:
                self._exposed[address] = self._exposed.pop(address)
        for address in filter(self._traps.overwritten, suspects):
            if address != stepped_over:  # gdb itself has that one out for a moment.
                self.overwritten[address] = self.wanted[address]
            self._arm(address, False, False, self._armed[address].exposed)

    def any_traps(self) -> bool:
        return len(self._armed) > len(self._hardware)

    def park(self) -> None:
        """Takes them all out of the target, until the next review."""
        for address in list(self._armed):
            self.disarm(address)
