"""Puts a breakpoint of the right kind on the first instruction of each wanted function.

A hardware breakpoint leaves the code alone, so they are used first. Software ones take the rest,
except where code cannot be written, and going backwards under rr, which they hang or kill.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import gdb

from .. import mappings
from ..feeds import target
from ..functions import Function, mapping_at
from .probe import Probe
from .traps import Traps

HARDWARE, SOFTWARE = "hardware", "software"
NOT_EXECUTABLE, STARVED = "not executable", "no hardware breakpoint left"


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
        self._exposed: set[int] = set()
        self._traps, self._on_hit = traps, on_hit
        self._was_always_inserted: bool | None = None

    def state(self, address: int) -> str:
        if site := self._armed.get(address):
            return HARDWARE if site.hardware else SOFTWARE
        return STARVED if address in self.starved else NOT_EXECUTABLE

    def probe(self, address: int) -> Probe:
        return self._armed[address].probe

    def within(self, start: int, end: int) -> list[int]:
        return [address for address in self.wanted if start <= address < end]

    def forget(self, address: int) -> None:
        self.disarm(address)
        self.wanted.pop(address, None)
        self.overwritten.pop(address, None)

    def disarm(self, address: int) -> None:
        self.starved.discard(address)
        self._exposed.discard(address)
        self._hardware.discard(address)
        if site := self._armed.pop(address, None):
            with self._traps.removing(address):
                site.probe.discard()

    def _arm(self, address: int, hardware: bool, needs_hardware: bool, exposed: bool) -> None:
        self.disarm(address)
        if hardware:
            self._hardware.add(address)
        else:
            self._traps.note(self.wanted[address])
            if exposed:
                self._exposed.add(address)
        probe = Probe(address, partial(self._on_hit, address), hardware)
        self._armed[address] = Site(probe, hardware, needs_hardware, exposed)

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
            self._review(address, mapping_at(maps, address))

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
            if not site.hardware:
                (self._exposed.add if exposed else self._exposed.discard)(address)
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

    def mend(self, stepped_over: int | None) -> None:
        """Puts back the traps that the engine has stored over, keeping what it stored."""
        for address in [a for a in self._exposed if self._traps.overwritten(a)]:
            if address != stepped_over:  # gdb itself has that one out for a moment.
                self.overwritten[address] = self.wanted[address]
            self._arm(address, False, False, True)

    def hold(self) -> None:
        """Stops gdb from removing traps at a stop before mend() has looked at them."""
        if self._was_always_inserted is None and len(self._armed) > len(self._hardware):
            self._was_always_inserted = bool(gdb.parameter("breakpoint always-inserted"))
            gdb.set_parameter("breakpoint always-inserted", True)

    def release(self) -> None:
        """Gives the user their setting back."""
        if self._was_always_inserted is None:
            return
        gdb.set_parameter("breakpoint always-inserted", self._was_always_inserted)
        self._was_always_inserted = None
        if target.kind() == "rr":
            # The replay may be moved from here, and no trap may go along. gdb would remove
            # them only at its next stop.
            for address, site in self._armed.items():
                with self._traps.removing(address):
                    site.probe.enabled = False
                site.probe.enabled = True
