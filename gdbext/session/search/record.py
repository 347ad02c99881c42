"""gdb's `record full`. The core searches a copy of the log, and gdb follows only to be shown."""

import bisect
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import gdb

from ... import UserError, _native
from ..feeds import target
from . import record_process
from .host import breakpoints_disabled
from .recorder import is_record_full

# Instructions that gdb passes in a tenth of a second or two, during which Ctrl-C must wait.
LOCAL_STRIDE, REMOTE_STRIDE = 16384, 512


class Extent(NamedTuple):
    lowest: int
    highest: int
    length: int


def _info() -> tuple[Extent, int | None]:
    """What the log holds, and gdb's number for where it is, unless that is the end."""
    text = gdb.execute("info record", to_string=True)

    def number(word: str) -> int | None:
        found = re.search(rf"^{word} \D*(\d+)", text, re.M)
        return int(found[1]) if found else None

    extent = Extent(number("Lowest") or 0, number("Highest") or 0, number("Log contains") or 0)
    return extent, number("Current")


class _Logs:
    """Tells one log from another of the same length, by seeing the second grow."""

    count = 0
    extent: Extent | None = None

    @classmethod
    def look(cls, _: object = None) -> None:
        if cls.extent and not (is_record_full() and _info()[0] == cls.extent):
            cls.count += 1
            cls.extent = None


gdb.events.cont.connect(_Logs.look)


def key() -> int:
    """Changes when the log does."""
    _Logs.look()
    _Logs.extent = _info()[0]
    if not _Logs.extent.length:
        raise UserError("Nothing has been recorded yet; `continue` until the code has been made.")
    return _Logs.count


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C in the middle of `record goto` would leave gdb's log half swapped."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _step(direction: str) -> None:
    with (
        breakpoints_disabled(),
        gdb.with_parameter("exec-direction", direction),
        gdb.with_parameter("suppress-cli-notifications", True),
    ):
        gdb.execute("stepi", to_string=True)


class Record:
    trace: str | None = None

    def __init__(self, arch: str) -> None:
        extent, current = _info()
        found = _native.record_target(
            arch,
            gdb.selected_thread().ptid[1],
            target.read,
            (extent.lowest, extent.length, -1 if current is None else current),
            record_process.registers(),
            *record_process.files(),
        )
        if not found:
            raise UserError(
                f"jitsrc cannot read the log of `record full` in gdb {gdb.VERSION}; "
                "use rr, or a gdb from 13 to 18."
            )
        self.target = found
        numbers, numbers_next = _native.record_numbers(found)
        self._numbers = memoryview(numbers).cast("I")
        self._end = len(self._numbers) - 1
        # `record goto` names an instruction, so one end of the log is a step beyond its reach.
        self._beyond, self._last_reached = (self._end, self._end - 1) if numbers_next else (0, 1)
        self._stride = LOCAL_STRIDE if target.kind() in ("native", "core") else REMOTE_STRIDE
        self._shown = self._end

    @contextmanager
    def driving(self) -> Iterator[None]:
        current = _info()[1]
        self._shown = self._end if current is None else bisect.bisect_left(self._numbers, current)
        _native.record_position(self.target, self._shown)
        # A call would add to the log or, from inside it, destroy the rest.
        with gdb.with_parameter("may-call-functions", False):
            yield

    def show(self, thread: int) -> None:
        wanted = _native.record_position(self.target)
        reached = self._last_reached if wanted == self._beyond else wanted
        while self._shown != wanted:
            with _uninterrupted():
                if self._shown == reached:
                    _step("forward" if wanted else "reverse")
                    self._shown = wanted
                    continue
                stop = max(self._shown - self._stride, min(self._shown + self._stride, reached))
                gdb.execute(f"record goto {self._numbers[stop]:#x}", to_string=True)
                self._shown = stop

    def event_number(self, event: int) -> int:
        return self._numbers[max(0, event - _native.FIRST_STEP_EVENT)]
