"""Answers what the core asks of gdb during a search, and shows its progress."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import gdb

from .. import unwinder
from .recorder import Recorder
from .symbols import Stacks

QUIET_SECONDS = 2
LINE_SECONDS = 10  # Between lines of progress, where one cannot be written over the last.


@contextmanager
def breakpoints_disabled() -> Iterator[None]:
    enabled = [each for each in gdb.breakpoints() if each.enabled]
    for each in enabled:
        each.enabled = False
    try:
        yield
    finally:
        for each in enabled:
            each.enabled = True


def _address(expression: str) -> int:
    value = gdb.parse_and_eval(expression)
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY and value.address is not None:
        value = value.address
    return int(value) % 2**64


class Host:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.stacks = Stacks()
        self.warnings: list[str] = []
        self._started = self._next_report = 0.0
        self._on_screen = False

    def start(self, progress: bool) -> None:
        self.warnings = []
        self._started = time.monotonic()
        self._next_report = self._started + QUIET_SECONDS if progress else float("inf")

    def finish(self) -> None:
        self._next_report = float("inf")
        if self._on_screen:
            gdb.write("\r\033[K")
            gdb.flush()
        self._on_screen = False

    def show(self, thread: int) -> None:
        unwinder.invalidate()
        self.recorder.show(thread)

    def note_stack(self, number: int, thread: int, pcs: list[int], complete: bool) -> None:
        self.stacks.note(number, pcs, complete, (lambda: self.show(thread)) if thread else None)

    def stack_names(self, number: int) -> list[str | None]:
        return [frame["function"] for frame in self.stacks.frames(number)]

    def evaluate(
        self, thread: int, frame: int, origin: str, source: str, dest: str
    ) -> tuple[int, int] | None:
        self.show(thread)
        try:
            chosen: gdb.Frame | None = gdb.newest_frame()
            for _ in range(frame):
                chosen = chosen and chosen.older()
            if not chosen:
                raise gdb.error(f"gdb has no frame {frame}")
            chosen.select()
            if "(" not in source + dest:
                return _address(source), _address(dest)
            with breakpoints_disabled():  # It may call a function.
                return _address(source), _address(dest)
        except gdb.error as error:
            self.warn(f"{origin}: {str(error).splitlines()[0].rstrip('.')}")
            return None

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def poll(self, event: int) -> None:
        now = time.monotonic()
        if now < self._next_report:
            return
        number = self.recorder.event_number(event)
        text = f"Searching back from event {number}, {now - self._started:.0f} s. Ctrl-C stops."
        self._on_screen = os.isatty(1) and os.environ.get("TERM", "dumb") != "dumb"
        gdb.write(f"\r{text}\033[K" if self._on_screen else f"{text}\n")
        gdb.flush()
        self._next_report = now + (1 if self._on_screen else LINE_SECONDS)
