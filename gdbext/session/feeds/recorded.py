"""The perf maps and jitdumps of a replay, as the recording had written them by the present moment.

The files on disk show the end of the run, or are gone, and a trace does not hold what was written.
So a second replay reads each write from memory, once, and notes when it was made.
"""

import bisect
import os
import time
from typing import NamedTuple

import gdb

from ... import UserError
from ..._native import MAX_FEEDS, FunctionTable, trace_opens
from . import Feed, Outlet, files, is_feed, stdio, symbols, target
from .shadow import Shadow, find_server

PATH_MAX = 4096
SLOW = 3  # Seconds after which the user is told what the wait is for.


class Registers(NamedTuple):
    """Their numbers in the remote protocol."""

    pc: int
    arguments: tuple[int, ...] = ()
    sp: int = 0  # Where the arguments are on the stack.


REGISTERS = {
    "i386:x86-64": Registers(16, (5, 4, 3)),
    "i386": Registers(8, sp=4),
    "aarch64": Registers(32, (0, 1, 2)),
}
CALLS = {
    "write": ("write", "__write_nocancel"),
    "writev": ("writev",),
    "close": ("close", "__close_nocancel"),
}


class Open(NamedTuple):
    event: int
    thread: int
    descriptor: int
    pc: int
    path: int


class Mark(NamedTuple):
    """A feed's state from a moment on. Within an event only one thread runs, and it has ticks."""

    event: int
    ticks: int
    thread: int
    descriptor: int | None
    size: int
    head: bytes = b""  # The start of the write that made it so.


class Recorded:
    """Fills a table from what the selected inferior's present program wrote."""

    def __init__(self, named: str) -> None:
        self._named = named
        self._pid = gdb.selected_inferior().pid
        self._server = find_server()
        self._all_opens = [
            *map(Open._make, trace_opens(os.fsencode(self._server.trace), self._pid))
        ]
        self._shadow: Shadow | None = None
        self._told_slow = False
        self._begin(0, 0)

    def _begin(self, first: int, end: int) -> None:
        """Starts afresh, for the program that ran during these events."""
        self.close()
        self.table = FunctionTable()
        self.outlets: dict[int, Outlet] = {}
        self._events = range(first, end)
        self._opens = [o for o in self._all_opens if o.descriptor >= 0 and o.event in self._events]
        self._feeds: dict[str, tuple[Feed, list[Mark]]] = {}
        self._writing: dict[int, str] = {}  # The shadow's descriptors.
        self._known = first  # All is known about the events before this one.
        self._on_disk: files.File | None = None

    def close(self) -> None:
        shadow, self._shadow = self._shadow, None
        if shadow:
            shadow.close()

    def feeds(self) -> list[Feed]:
        return [feed for feed, _ in self._feeds.values()] + (
            [self._on_disk.feed] if self._on_disk else []
        )

    def is_feed(self, descriptor: int) -> bool:
        if descriptor not in self.outlets and any(
            o.descriptor == descriptor for o in self._all_opens
        ):
            self.update()
        return descriptor in self.outlets

    # The present.

    def update(self, search: bool = True) -> None:
        event = target.rr_event(target.ask, gdb.selected_thread().ptid[1])
        if event not in self._events:
            execs = [0, *(o.event + 1 for o in self._all_opens if o.descriptor < 0), 1 << 62]
            after = bisect.bisect_right(execs, event)
            self._begin(execs[after - 1], execs[after])
        try:
            self._learn(event)
            # If the named file is written later on, what is on disk does not hold yet.
            while self._named and self._opens and not self._writes_named_file():
                self._learn(self._opens[0].event)
        except BaseException:
            self._begin(self._events.start, self._events.stop)
            raise
        present = [(feed, *self._locate(marks, event)) for feed, marks in self._feeds.values()]
        streams = stdio.streams(
            {m.descriptor for _, m, _ in present if m and m.descriptor is not None}
        )
        self.outlets = {}
        for feed, mark, recent in present:
            size = mark.size if mark else 0
            if mark and mark.descriptor is not None:
                stream = streams.get(mark.descriptor)
                head = stdio.head(stream) if stream else b""
                if stream and head and not any(written.startswith(head) for written in recent):
                    size = stdio.pour(stream, self.table, feed.number, size)
                self.outlets[mark.descriptor] = Outlet(feed.number, size, stream)
            self.table.turn(feed.number, size)
        try:
            self._use_named_file()
        except files.Rewritten:
            self._begin(self._events.start, self._events.stop)
            self.update()

    def _locate(self, marks: list[Mark], event: int) -> tuple[Mark | None, list[bytes]]:
        """The last mark by now, and the heads of the writes whose bytes stdio may still hold."""
        index = bisect.bisect_left(marks, (event,))
        tied = []
        if index < len(marks) and marks[index].event == event:
            # A write counts from the tick at which it is called, so a few instructions early.
            ticks = target.rr_number(target.ask, "when-ticks", marks[index].thread)
            index = bisect.bisect_left(marks, (event, ticks + 1))
            tied = marks[bisect.bisect_left(marks, (event, ticks)) : index]
        last = marks[max(index - 1, 0) : index]
        return (last[0] if last else None), [mark.head for mark in tied + last]

    def _writes_named_file(self) -> bool:
        return any(map(self._is_named, self._feeds))

    def _use_named_file(self) -> None:
        """One that the recording never writes says the same at every moment."""
        status = None if self._writes_named_file() else files.regular_file(self._named)
        if status:
            feed, identity = Feed(MAX_FEEDS - 1, self._named), (status.st_dev, status.st_ino)
            self._on_disk = self._on_disk or files.File(feed, self._named, identity)
            self._on_disk.follow(self.table)
            self._on_disk.seal(self.table)

    def _is_named(self, path: str) -> bool:
        return bool(self._named) and os.path.basename(path) == os.path.basename(self._named)

    # The shadow.

    def _learn(self, event: int) -> None:
        """Runs the shadow until it is past `event`."""
        deadline = time.monotonic() + SLOW
        while self._known <= event:
            if not self._writing and (not self._opens or self._opens[0].event > event):
                if not self._opens:
                    self.close()
                return
            shadow = self._shadow or self._start()
            calls = self._calls if self._writing else {}
            shadow.break_at({*calls, *(o.pc for o in self._opens[:1])})
            if not (shadow.run() and self._observe(shadow, calls)):
                self._known = self._events.stop
                self._opens.clear()
                self.close()
            if not self._told_slow and time.monotonic() > deadline:
                self._told_slow = True
                gdb.write(
                    "Replaying aside, once, to read the names of JIT functions.\n", gdb.STDERR
                )

    def _start(self) -> Shadow:
        self._registers = REGISTERS[gdb.selected_inferior().architecture().name()]
        self._calls = {
            address: call
            for call, names in CALLS.items()
            for name in names
            for address in symbols.in_libc(name)
        }
        # No sooner: the dynamic loader would map libc over the breakpoints.
        self._shadow = Shadow(self._server, self._pid, self._opens[0].event - 2)
        return self._shadow

    def _observe(self, shadow: Shadow, calls: dict[int, str]) -> bool:
        """Takes note of a stop, and gets past it. False if the program has ended."""
        pc = shadow.register(self._registers.pc)
        self._known = event = target.rr_event(shadow.ask, shadow.thread)
        at_open = bool(self._opens) and pc == self._opens[0].pc
        while self._opens and self._opens[0].event < event:
            opened = self._opens.pop(0)
            path = shadow.read(opened.path, PATH_MAX).partition(b"\0")[0]
            self._opened(opened, os.fsdecode(path))
        if pc in calls:
            self._called(shadow, calls[pc], event)
        return shadow.step_over(pc) if at_open or pc in calls else True

    def _mark(self, path: str, mark: Mark) -> None:
        self._feeds[path][1].append(mark)

    def _size(self, path: str) -> int:
        marks = self._feeds[path][1]
        return marks[-1].size if marks else 0

    def _opened(self, opened: Open, path: str) -> None:
        moment = opened.event + 1, 0, opened.thread
        if old := self._writing.pop(opened.descriptor, None):
            self._mark(old, Mark(*moment, None, self._size(old)))
        # The recording may have had a PID namespace of its own, so any number will do.
        if not (is_feed(path) or self._is_named(path)):
            return
        if path not in self._feeds:
            if len(self._feeds) + 2 >= MAX_FEEDS:
                raise UserError(f"the program has over {MAX_FEEDS - 2} perf maps and jitdumps.")
            self._feeds[path] = Feed(len(self._feeds) + 1, path), []
        self._writing[opened.descriptor] = path
        self._mark(path, Mark(*moment, opened.descriptor, self._size(path)))

    def _argument(self, shadow: Shadow, index: int) -> int:
        if self._registers.arguments:
            return shadow.register(self._registers.arguments[index])
        place = shadow.register(self._registers.sp) + 4 * (index + 1)
        return int.from_bytes(shadow.read(place, 4), "little")

    def _called(self, shadow: Shadow, call: str, event: int) -> None:
        descriptor = self._argument(shadow, 0) & 0xFFFFFFFF
        path = self._writing.get(descriptor)
        if not path:
            return
        moment = event, target.rr_number(shadow.ask, "when-ticks", shadow.thread), shadow.thread
        size = self._size(path)
        if call == "close":
            del self._writing[descriptor]
            self._mark(path, Mark(*moment, None, size))
            return
        pieces = [(self._argument(shadow, 1), self._argument(shadow, 2))]
        if call == "writev":
            word = target.word_size()
            vector = memoryview(shadow.read(pieces[0][0], 2 * word * min(pieces[0][1], 1024)))
            words = vector.cast("Q" if word == 8 else "I").tolist()
            pieces = list(zip(words[::2], words[1::2], strict=False))
        data = b"".join(shadow.read(at, min(n, stdio.MAX_PENDING)) for at, n in pieces if n)
        self.table.write(self._feeds[path][0].number, size, data)
        self._mark(path, Mark(*moment, descriptor, size + len(data), data[: stdio.HEAD]))
