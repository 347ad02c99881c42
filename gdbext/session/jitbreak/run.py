"""Keeps one process's breakpoints in step with its functions while it runs."""

import itertools

import gdb

from ...report.functions import SWITCHES
from .. import functions
from ..feeds import symfiles, target
from ..functions import Function, Names
from . import abi, insertion, probe, requests
from .hooks import Hooks
from .probe import Probe, warn
from .requests import Request
from .sites import REPLACED, Sites
from .traps import Traps

PIECE = 64  # A write of fewer bytes than this is a piece of one record.
HARDWARE_WATCHPOINTS = (
    gdb.BP_HARDWARE_WATCHPOINT,
    gdb.BP_READ_WATCHPOINT,
    gdb.BP_ACCESS_WATCHPOINT,
)


def debug_registers(machine: abi.Abi) -> int:
    """How many hardware breakpoints fit. A stub is asked: rr may keep some for itself."""
    if target.kind() in ("native", "qemu"):
        return machine.debug_registers if target.kind() == "native" else 0
    pc = abi.register("pc")
    places = (f"1,{pc + 4 * i:x},{len(machine.trap)}" for i in range(16))
    taken = list(itertools.takewhile(lambda place: target.ask(f"Z{place}") == b"OK", places))
    for place in taken:
        target.ask(f"z{place}")
    return len(taken)


class Run:
    """It listens to the hooks."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.abi = abi.current()
        self.traps = Traps(self.abi.trap)
        self.sites = Sites(self.traps, self._on_entry)
        self.hooks = Hooks(self, self.abi)
        self.stopping: dict[Request, Function] = {}  # Why the target is about to stop.
        self._registers = debug_registers(self.abi)
        self._requests: list[Request] = []
        self._basis: object = None  # What `sites.wanted` was last worked out from.
        self._freed: set[Function] = set()  # In a replay, where the table cannot be told.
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

    # Working out what is wanted.

    def _matching(self, address: int) -> list[tuple[Request, Function]]:
        found = [Function(*f) for f in self.names.table.starting(address)]
        return [
            (request, function)
            for request in self._requests
            for function in found
            if request.matches(function.name) and function not in self._freed
        ]

    def _start_over(self) -> None:
        wanted: dict[int, Function] = {}
        for request in self._requests:
            for function in request.search(self.names.table, past=self.sites.backward):
                if function not in self._freed:
                    wanted.setdefault(function.start, function)
                    request.matched = True
        for address, function in list(self.sites.wanted.items()):
            if wanted.get(address) != function:
                self.sites.forget(address)
        self.sites.wanted = wanted
        self.names.table.skip_news()

    def _take_news(self) -> list[int]:
        """Follows the table. Gives the addresses that are newly wanted."""
        backward, table = self.sites.backward, self.names.table
        basis = (table, tuple(self._requests), backward, functions.jumps())
        if basis != self._basis:
            self._basis = basis
            self._freed.clear()
            self._start_over()
            return list(self.sites.wanted)
        news = {function.start: function for function in map(Function._make, table.news())}
        self._freed.difference_update(news.values())
        fresh = []
        for address in news:
            matching = self._matching(address)
            # Going backwards, an address may have held a wanted function before this one.
            if backward and (address in self.sites.wanted or not matching):
                continue
            self.sites.forget(address)
            if self.traps.any_used() and (now := table.at(address)) and now[1] == address:
                self.traps.mend_copy(address, now[0])
            for request, _ in matching:
                request.matched = True
            if matching:
                self.sites.wanted[address] = matching[0][1]
                fresh.append(address)
        return fresh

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
        name = self.sites.wanted[min(addresses)].name
        which = name + (f" and {len(addresses) - 1} more" if len(addresses) > 1 else "")
        if self.sites.backward:
            warn(
                f"cannot go backwards with {len(self.sites.wanted)} functions to stop at: each "
                f"takes a hardware breakpoint, and {max(self.sites.registers, 0)} are free. Use a "
                "narrower pattern, or `disable` or `delete` some breakpoints and watchpoints."
            )
            return True
        warn(
            f"will not stop in {which}: the code cannot be written, and no hardware breakpoint is "
            "left. Use a narrower pattern, or have the engine keep its code writable "
            "(.NET: DOTNET_EnableWriteXorExecute=0)."
        )
        first, self._told_starved = not self._told_starved, True
        return first

    # The user's side: the target is about to run, or has stopped.

    def prepare(self, backward: bool) -> None:
        """Looks at everything that may have changed while the target stood still."""
        self._requests = requests.enabled()
        self.sites.backward = backward
        users = [b for b in gdb.breakpoints() if b.visible and b.enabled]
        watchpoints = sum(b.type in HARDWARE_WATCHPOINTS for b in users)
        taken = sum(b.type == gdb.BP_HARDWARE_BREAKPOINT for b in users) + watchpoints
        self.sites.registers = self._registers - taken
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
        self._take_news()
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
            if late := self._take_news():
                name = self.sites.wanted[late[0]].name
                self._tell_late(name, "so it is armed only now. Earlier calls may have been missed")
                self._settle(late)
        self._tell_overwritten()

    def exited(self) -> None:
        self._tell_overwritten()
        if not self.names.replay:
            table = self.names.table
            self.names.source.update(search=True)
            unseen = (f for _, start, _ in table.news() for _, f in self._matching(start))
            if late := next((f for f in unseen if f.start not in self.sites.wanted), None):
                self._tell_late(late.name, "so its calls were missed")
        if not self.names.announces():
            gdb.write(f"jitbreak: the program announced no JIT functions. {SWITCHES}\n")

    def _tell_late(self, name: str, result: str) -> None:
        if self.hooks.sees_writes():
            warn(f"{name} was not announced through libc's write or stdio, {result}.")
        else:
            warn(
                f"{name} was announced unseen, {result}. gdb has no symbol for libc's write; "
                "check `info sharedlibrary` and `set sysroot`, or do not strip a static program."
            )

    def _tell_overwritten(self) -> None:
        for function in self.sites.overwritten.values():
            name = function.name
            if self.sites.state(function.start) == REPLACED:
                warn(f"the engine stored other code over {name}, so it is no longer a stop.")
                continue
            warn(
                f"the engine patched the start of {name}, so calls may have been missed. "
                f"Hardware breakpoints prevent that for up to {self._registers} functions."
            )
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
            warn("the engine copied code here, breakpoint and all. Mended; `continue` goes on.")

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
            self.traps.is_at(start) or any(request.matches(name) for request in self._requests)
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
        return self._leave(self._take_news())

    def on_symfile(self, hook: int) -> bool:
        if not self._arrive():
            return False
        symfiles.notice(self.names.table, hook, undo=self.sites.backward)
        return self._leave(self._take_news())

    def before_remap(self, start: int, end: int, executable: bool, freed: bool) -> bool:
        addresses = self.sites.within(start, end)
        if not addresses or not self._arrive():
            return False
        if freed:
            self._free(addresses)
        elif not executable:
            self.sites.lift(addresses)
        return not freed

    def after_remap(self, start: int, end: int) -> bool:
        self._arrive()
        self._free([a for a in self.sites.within(start, end) if not target.read(a, 1)])
        return self._leave(self.sites.within(start, end))

    def _free(self, addresses: list[int]) -> None:
        for address in addresses:
            self._freed.update(map(Function._make, self.names.table.starting(address)))
            if not self.names.replay:
                self.names.table.forget(address, address + 1)
            self.sites.forget(address)

    def _on_entry(self, address: int) -> bool:
        hit = self.sites.probe(address)
        if self._arrive() and self.sites.backward:
            self.names.update(search=False)
        self._stepped_over = address
        # Two feeds may give a request the same function.
        asking = {request: function for request, function in reversed(self._matching(address))}
        self.stopping = {r: asking[r] for r in self._requests if r in asking and r.stops()}
        commands = "".join(request.handle.commands or "" for request in self.stopping)
        if self.stopping and commands != (hit.commands or ""):
            hit.commands = commands
        if self.stopping and self.names.replay and insertion.is_held():
            # No other thread is running, so gdb may as well remove them itself.
            self.sites.mend(None, thorough=True)
            for command in insertion.release(stopped=False):
                gdb.execute(command)
        return bool(self.stopping)
