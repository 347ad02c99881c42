"""One recording's search, which takes the target from gdb for a command and then hands it back."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import gdb

from ... import UserError, _native
from .. import functions, mappings, patterns, unwinder
from ..charset import for_files
from . import recorder
from .host import Host

MAX_REMEMBERED = 50_000  # Writes and stacks kept between commands: about 15 MiB.


@dataclass
class Place:
    """Where the user was: a moment, and their frame in it."""

    moment: bytes
    thread: int
    level: int


@dataclass
class Answer:
    question: Place
    hops: list[bytes] = field(default_factory=list)


def _constants() -> list[tuple[int, int]]:
    """The read-only parts of the modules."""
    private = [each for each in mappings.current() if each.path and each.permissions[3] == "p"]
    modules = {each.path for each in private if each.executable and each.offset}
    modules |= {for_files(objfile.filename or "") for objfile in gdb.objfiles()}
    return [(m.start, m.end) for m in private if m.path in modules and not m.writable]


class Session:
    def __init__(self, key: tuple[object, ...]) -> None:
        self.key = key
        space = unwinder.space()
        try:
            self.recorder = recorder.connect(space.arch)
        except ValueError as error:
            raise UserError(f"{error}; it needs x86-64, x86 or AArch64.") from None
        self.host = Host(self.recorder)
        self.search = _native.Search(
            self.recorder.target, space.native, self.host, self.recorder.trace
        )
        self.answer: Answer | None = None
        self.destination: Place | None = None
        self._basis: tuple[object, ...] = ()

    @contextmanager
    def driving(self, progress: bool = False) -> Iterator[Place]:
        """Gives the present place. Afterwards the target is at `destination`, which starts as
        that, and gdb knows it."""
        thread, level = gdb.selected_thread().ptid[1], gdb.selected_frame().level()
        with self.recorder.driving():
            start = self.destination = Place(self.search.begin(thread), thread, level)
            self.host.start(progress)
            try:
                yield start
            finally:
                while not self._hand_back(start):
                    pass
                if self.search.echoed():
                    gdb.write("\n")  # The program may have stopped in the middle of a line.

    def _hand_back(self, start: Place) -> bool:
        """False if a further Ctrl-C cut it short."""
        try:
            self.host.finish()
            assert self.destination
            try:
                self.visit(self.destination)
            except OSError:
                self.visit(start)
                raise
            if self.destination is not start:
                _refresh_watchpoints()
            signal.pthread_sigmask(signal.SIG_BLOCK, [])  # Delivers a Ctrl-C that is pending.
        except KeyboardInterrupt:
            return False
        return True

    def visit(self, place: Place) -> None:
        """Goes to a place, and lets gdb look at it."""
        self.search.go(place.moment)
        stopped = self.search.lend()
        self.host.show(place.thread or stopped)
        functions.invalidate()
        frame = gdb.newest_frame()
        for _ in range(place.level):
            frame = frame.older() or frame
        frame.select()

    def resting_hop(self) -> int | None:
        """The number of the last answer's hop that the target is at."""
        hops = self.answer.hops if self.answer else []
        return next((n for n, hop in enumerate(hops, 1) if self.search.is_at(hop)), None)

    def settle_on_question(self, start: Place, here: bool) -> Place:
        """Goes to the moment that a question is about: the last one's, if the user is resting at
        one of its hops."""
        if here or not self.answer or not self.resting_hop():
            return start
        self.visit(self.answer.question)
        return self.answer.question

    def prepare(self) -> None:
        table, problems = patterns.current()
        self.host.warnings += problems
        unwinder.synced()
        remember = bool(gdb.parameter("jitsrc remember"))
        basis = (table, [objfile.filename for objfile in gdb.objfiles()])
        if not remember or basis != self._basis or self.search.remembered() > MAX_REMEMBERED:
            self.forget()
        self._basis = basis
        self.search.prepare(table, _constants(), bool(gdb.parameter("jitsrc index")))

    def forget(self) -> None:
        self.search.forget()
        self.host.stacks = type(self.host.stacks)()

    def tidy(self) -> None:
        """Deletes the checkpoints that the last answer does not need."""
        keep = [self.answer.question.moment, *self.answer.hops[::-1]] if self.answer else None
        self.search.drop_checkpoints(keep)

    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self.host.warnings + patterns.current()[1]))


def _refresh_watchpoints() -> None:
    """gdb reads a watched value again when the watchpoint is enabled."""
    for each in gdb.breakpoints():
        if each.enabled and each.expression:
            with suppress(gdb.error):
                each.enabled = True


_session: Session | None = None


def current() -> Session:
    global _session
    key = recorder.key()
    if not _session or _session.key != key:
        _session = None
        _session = Session(key)
    return _session
