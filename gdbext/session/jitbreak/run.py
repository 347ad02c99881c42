"""Keeps one process's breakpoints in step with its functions while it runs."""

import gdb

from ...report.functions import SWITCHES
from .. import functions
from ..feeds import symfiles, target
from ..functions import Function, Names
from . import abi, debug_registers, insertion, notices, probe, requests
from .hooks import Hooks
from .probe import Probe
from .requests import Request
from .selection import Selection
from .sites import REPLACED, Sites
from .traps import Traps

PIECE = 64  # A write of fewer bytes than this is a piece of one record.


class Run:
    """It listens to the hooks."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.abi = abi.current()
        self.traps = Traps(self.abi.trap)
        self.sites = Sites(self.traps, self._on_entry)
        self.hooks = Hooks(self, self.abi)
        self.stopping: dict[Request, Function] = {}  # Why the target is about to stop.
        self._selection = Selection(names, self.sites, self.traps)
        self._registers = debug_registers.total(self.abi)
        self._in_step = False  # The hooks have seen all that has happened since the last look.
        self._stepped_over: int | None = None
        self._jumps = -1
        self._told_starved = False
        self._can_watch = False
        self._refusal: Probe | None = None

    def close(self) -> None:
        for address in list(self.sites.wanted):
            self.sites.forget(address)
        self.hooks.select(set())
        self._allow()
        self.traps.close()
        probe.sweep()

    def _settle(self, addresses: list[int], relocate: bool = False) -> bool:
        """Arms what these addresses need. Returns whether to stop, having said why."""
        starved = set(self.sites.starved)
        self.sites.review(addresses)
        groups = {"symfiles"}
        if not self.sites.backward:
            groups.add("writes")
            if self._delaying():
                groups.add("streams")
            if self.sites.wanted:
                groups.add("memory")
        self.hooks.select(groups, relocate)
        return self._tell_starved(self.sites.starved - starved)

    def _tell_starved(self, addresses: set[int]) -> bool:
        if not addresses:
            return False
        if self.sites.backward:
            notices.cannot_go_back(len(self.sites.wanted), self.sites.registers)
            return True
        notices.starved(self.sites.wanted[min(addresses)].name, len(addresses) - 1)
        first, self._told_starved = not self._told_starved, True
        return first

    # The user's side: the target is about to run, or has stopped.

    def prepare(self, backward: bool) -> None:
        """Looks at everything that may have changed while the target stood still."""
        self._selection.requests = requests.enabled()
        self.sites.backward = backward
        breakpoints, watchpoints = debug_registers.users()
        self.sites.registers = self._registers - breakpoints - watchpoints
        # A watchpoint may take several.
        self.sites.spare_registers = self._registers if watchpoints else 0
        ours = target.kind() in ("native", "rr") and not gdb.current_recording()
        self._can_watch = ours and bool(gdb.parameter("can-use-hw-watchpoints"))
        self.traps.open(target.host_pid() if ours else None)
        if not self._in_step or functions.jumps() != self._jumps:
            self.names.refresh()
        else:
            self.names.update(search=False)
        self._jumps = functions.jumps()
        self._selection.take_news()
        if backward:
            self.sites.starved.clear()
        self._settle(list(self.sites.wanted), relocate=True)

    def resume(self, backward: bool) -> None:
        self.prepare(backward)
        self._stepped_over = abi.register("pc")
        self._in_step = True
        if backward and self.sites.starved:
            # gdb stays where it is if a breakpoint cannot be inserted. It has no other veto.
            self._refusal = Probe(0, lambda: True)
        self._hold()

    def _hold(self) -> None:
        if self.sites.any_traps():
            insertion.hold()

    def _allow(self) -> None:
        if self._refusal:
            self._refusal.discard()
            self._refusal = None

    def rest(self) -> None:
        """The target has stopped, or has failed to start."""
        self._allow()
        self.hooks.wake()
        if insertion.is_held() and self.names.replay:
            # The replay may be moved from here, and nothing of ours may go along.
            self.sites.park()
            self.hooks.select(set())
        self.traps.close()

    def stopped(self, unexplained: bool) -> None:
        if insertion.is_held():
            self.sites.mend(self._stepped_over, thorough=True)
        if unexplained:
            self._mend_trap()
        self._in_step = bool(self.stopping) and not self.sites.backward
        if not self._in_step and not self.sites.backward and not self.hooks.in_call():
            self.names.stale = True
            self.names.refresh()
            self._in_step = True
            if late := self._selection.take_news():
                name = self.sites.wanted[late[0]].name
                result = "so it is armed only now. Earlier calls may have been missed"
                notices.late(name, self.hooks.sees_writes(), result)
                self._settle(late)
        self._tell_overwritten()

    def exited(self) -> None:
        self._tell_overwritten()
        if not self.names.replay:
            table = self.names.table
            self.names.source.update(search=True)
            unseen = (f for _, start, _ in table.news() for _, f in self._selection.matching(start))
            if late := next((f for f in unseen if f.start not in self.sites.wanted), None):
                notices.late(late.name, self.hooks.sees_writes(), "so its calls were missed")
        if not self.names.announces():
            gdb.write(f"jitbreak: the program announced no JIT functions. {SWITCHES}\n")

    def _tell_overwritten(self) -> None:
        for function in self.sites.overwritten.values():
            if self.sites.state(function.start) == REPLACED:
                notices.replaced(function.name)
            else:
                notices.patched(function.name, self._registers)
        self.sites.overwritten.clear()

    def _mend_trap(self) -> None:
        """The target has run into a trap that gdb does not know. It may be a copy of ours."""
        # x86 reports the address after it, with SI_KERNEL. Others report TRAP_BRKPT.
        pc = abi.register("pc")
        address, code = (pc, 1) if self.abi.link else (pc - 1, 0x80)
        if target.kind() != "native" or address in self.sites.wanted:
            return
        if int(gdb.parse_and_eval("$_siginfo.si_code")) == code and self.traps.mend_copy(address):
            gdb.execute(f"set var $pc = {address:#x}")
            notices.warn(
                "the engine copied code here, breakpoint and all. Mended; `continue` goes on."
            )

    # The target's side.

    def _arrive(self) -> bool:
        """Begins each hook. False if it must do nothing."""
        if functions.calling() and self.names.replay:
            return False  # This is no part of the recording, and asking rr the time would end it.
        self.hooks.wake()
        if insertion.is_held():
            self.sites.mend(self._stepped_over, thorough=False)
        self._stepped_over = None
        return True

    def _leave(self, addresses: list[int]) -> bool:
        stop = self._settle(addresses)
        self._hold()
        return stop

    def modules_changed(self) -> None:
        self._settle([], relocate=True)

    def is_feed(self, descriptor: int) -> bool:
        return not (functions.calling() and self.names.replay) and self.names.source.is_feed(
            descriptor
        )

    def descriptor_of(self, stream: int) -> int | None:
        outlets = self.names.source.outlets.items()
        return next((fd for fd, o in outlets if o.stream and o.stream.address == stream), None)

    def before_write(self, descriptor: int, data: bytes, buffered: bool) -> bool:
        outlet = self.names.source.outlets.get(descriptor)
        if not outlet:
            return True
        size = len(data)
        flush = outlet.stream and outlet.stream.size == size
        if not buffered and (flush or self.names.replay):
            return False  # The table has these bytes already.
        found, idle = self.names.table.preview(outlet.number, outlet.size, data)
        if found is None or any(
            self.traps.is_at(start)
            or any(request.matches(name) for request in self._selection.requests)
            for name, start, _ in found
        ):
            return True
        # V8 writes line tables a field at a time, in tens of thousands of calls as it starts.
        if buffered and outlet.stream and size < PIECE < idle and self._delaying() == 1:
            last = outlet.stream.pending + outlet.stream.size + size + idle - 1
            if last >= outlet.stream.end:
                self.hooks.doze(None)
            elif self._can_watch and self.sites.has_a_spare_register():
                self.hooks.doze(last)
        return False

    def _delaying(self) -> int:
        return sum(bool(o.stream and o.stream.delays) for o in self.names.source.outlets.values())

    def on_write(self, search: bool) -> bool:
        if not self._arrive():
            return False
        self.names.update(search)
        return self._leave(self._selection.take_news())

    def on_symfile(self, hook: int) -> bool:
        if not self._arrive():
            return False
        symfiles.notice(self.names.table, hook, undo=self.sites.backward)
        return self._leave(self._selection.take_news())

    def before_remap(self, start: int, end: int, executable: bool, freed: bool) -> bool:
        addresses = self.sites.within(start, end)
        if not addresses or not self._arrive():
            return False
        if freed:
            self._selection.free(addresses)
        elif not executable:
            self.sites.lift(addresses)
        return not freed

    def after_remap(self, start: int, end: int) -> bool:
        self._arrive()
        self._selection.free([a for a in self.sites.within(start, end) if not target.read(a, 1)])
        return self._leave(self.sites.within(start, end))

    def _on_entry(self, address: int) -> bool:
        hit = self.sites.probe(address)
        if self._arrive() and self.sites.backward:
            self.names.update(search=False)
        self._stepped_over = address
        # Two feeds may give a request the same function.
        asking = {
            request: function for request, function in reversed(self._selection.matching(address))
        }
        self.stopping = {
            r: asking[r] for r in self._selection.requests if r in asking and r.stops()
        }
        commands = "".join(request.handle.commands or "" for request in self.stopping)
        if self.stopping and commands != (hit.commands or ""):
            hit.commands = commands
        if self.stopping and self.names.replay and insertion.is_held():
            # No other thread is running, so gdb may as well remove them itself.
            self.sites.mend(None, thorough=True)
            for command in insertion.release(stopped=False):
                gdb.execute(command)
        return bool(self.stopping)
