"""An rr replay. The core moves it over gdb's own connection, so gdb must be told afterwards."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gdb

from ... import UserError, _native
from ..feeds import shadow, target

REGISTER = re.compile(r"^ *(\w+) +\d+ +\d+ +\d+ +(\d+) +\S+ +(\d+) +(\d+)\s*$", re.M)


def _connection_descriptor() -> int:
    connection = gdb.selected_inferior().connection
    port = ((connection and connection.details) or "").rpartition(":")[2]
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if not os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
                continue
            with socket.socket(fileno=os.dup(descriptor)) as candidate:
                peer = candidate.getpeername()
                if candidate.type == socket.SOCK_STREAM and peer[1:2] and str(peer[1]) == port:
                    return descriptor
    raise UserError("gdb does not reach rr by TCP; connect with `target extended-remote :PORT`.")


@contextmanager
def _on_the_replays_cpu() -> Iterator[None]:
    """rr keeps to one CPU, and the two take turns. Waking another slows each stop by a third."""
    ours = os.sched_getaffinity(0)
    with suppress(OSError):
        os.sched_setaffinity(0, ours & os.sched_getaffinity(target.host_pid() or 0))
    try:
        yield
    finally:
        os.sched_setaffinity(0, ours)


class Replay:
    def __init__(self, arch: str) -> None:
        if gdb.parameter("remote noack-packet") is False:
            raise UserError("rr's packets are acknowledged; leave `set remote noack-packet` auto.")
        table = gdb.execute("maint print remote-registers", to_string=True)
        registers = {
            name: (int(number), int(offset), int(size))
            for name, size, number, offset in REGISTER.findall(table)
            if int(size) <= 8
        }
        self.trace: str | None = None
        with suppress(UserError):
            self.trace = shadow.find_server().trace
        self.target = _native.rr_target(
            arch,
            _connection_descriptor(),
            gdb.selected_inferior().pid,
            self.trace is not None,
            target.rr_takes_plain_commands(gdb.selected_inferior().connection_num),
            registers,
        )

    @contextmanager
    def driving(self) -> Iterator[None]:
        with _on_the_replays_cpu(), self._without_breakpoints():
            yield

    @contextmanager
    def _without_breakpoints(self) -> Iterator[None]:
        """gdb keeps no breakpoint in rr while the target is stopped, unless it is told to."""
        if not gdb.parameter("breakpoint always-inserted"):
            yield
            return
        from ..jitbreak import insertion

        with gdb.with_parameter(insertion.SETTING, False):
            for command in insertion.lifting_commands():
                gdb.execute(command)
            try:
                yield
            finally:
                insertion.put_back_gdbs_own()

    def show(self, thread: int) -> None:
        gdb.execute("maint flush register-cache", to_string=True)
        gdb.execute("maint flush dcache", to_string=True)
        selected = gdb.selected_thread()
        if not selected or selected.ptid[1] != thread:
            with gdb.with_parameter("print thread-events", False):
                threads = gdb.selected_inferior().threads()
            next(each for each in threads if each.ptid[1] == thread).switch()

    def event_number(self, event: int) -> int:
        return event - 1
