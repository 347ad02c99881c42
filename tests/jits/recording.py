"""Builds the small JITs, records cases, and puts their questions to one gdb."""

import re
import shutil
from contextlib import ExitStack
from dataclasses import dataclass

from rig import PROGRAMS, ROOT
from rig.cache import cached
from rig.debugger import replay
from rig.record import compile_program, record, replays

from .check import Lost, Wrong, check_blamed, check_jitsrc
from .ledger import Ledger

SOURCES = PROGRAMS / "jits"
SIGNALLED = re.compile("mixed|signals_between")
# What xsavec leaves on the stack can differ after a checkpoint, and abort rr at the next signal.
NO_XSAVEC = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-XSAVEC"}
STAYS_PUT = ("unwritten", "file")


def build(flags="-O2", *extra_sources, support=()):
    """The program with every C case, or with the cases of some C++ files.

    `flags` may start with the name of a compiler. `support` is more files to link with.
    """
    words = flags.split()
    compiler = "gcc" if words[0].startswith("-") else words.pop(0)
    shared = ("ledger.c", "assembler.c", "pages.c")
    sources = [SOURCES / name for name in (*shared, *extra_sources)]
    if not extra_sources:
        sources = sorted(SOURCES.glob("*.c"))
    sources += support
    libraries = ["-lstdc++"] if extra_sources else []

    def make(directory):
        options = [*words, *libraries]
        compile_program(directory / "jits", *sources, flags=options, compiler=compiler)

    return cached("jits", make, flags, *sources, *sorted(SOURCES.glob("*.h"))) / "jits"


@dataclass
class Recipe:
    group: str
    case: str
    quick: bool
    shape: list


def recipes():
    found = []
    for line in (ROOT / "tests/rr-traces/small-jits.txt").read_text().splitlines():
        match line.partition("#")[0].split():
            case [heading]:
                group = heading.strip("[]")
            case [name, *shape]:
                found.append(Recipe(group, name.lstrip("*"), name.startswith("*"), shape))
    return found


class Recording:
    """Some cases in one recording, and a gdb that replays it. Use it in a `with`."""

    def __init__(self, directory, program, cases, buffered=False, env=None, in_child=False):
        self.trace, self.buffered = directory / "trace", buffered
        signalled = any(map(SIGNALLED.match, cases))
        env = NO_XSAVEC | (env or {}) if signalled else env
        done = record(self.trace, program, *cases, env=env, buffered=buffered)
        # Softticks cannot always place a signal from another thread, and then rr's replay diverges.
        for _ in range(3):
            if not signalled or replays(self.trace):
                break
            shutil.rmtree(self.trace)
            done = record(self.trace, program, *cases, env=env, buffered=buffered)
        assert "note\tstop" in done.stdout, f"{cases} ended with {done.returncode}: {done.stderr}"
        self.ledger = Ledger(done.stdout)
        child = self.ledger.stops[cases[-1]][0].thread
        self.rr_options = ("-f", str(child)) if in_child else ()
        self._cleanup = ExitStack()
        self.gdb = self.stop = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()
        self.gdb = self.stop = None

    def open(self):
        """Starts a new gdb."""
        self.close()
        self.gdb = self._cleanup.enter_context(replay(self.trace, *self.rr_options))
        return self.gdb

    def is_at(self, stop):
        count = f"*(int *){stop.counter:#x}"
        return self.gdb.integer(f"$pc == {stop.pc:#x} && {count} == {stop.number}")

    def go(self, stop):
        """Takes the replay to `stop`, and leaves no breakpoint there."""
        if not self.gdb or (self.stop and (self.stop.number > stop.number or self.moved())):
            self.open()
        self.stop = stop
        if not self.is_at(stop):
            self.gdb.run(f"tbreak *{stop.pc:#x} if *(int *){stop.counter:#x} == {stop.number}")
            while "received signal" in self.gdb.run("continue"):
                pass
            assert self.is_at(stop)
        return self.gdb

    def moved(self):
        return not self.is_at(self.stop)

    def first(self, case):
        """Goes to the case's first stop. Returns gdb and the answer to its first question."""
        stop = self.ledger.stops[case][0]
        return self.go(stop), stop.questions[0]

    def step(self):
        """The number of the note that the program is in the middle of."""
        return self.gdb.integer(f"*(int *){self.ledger.step_address:#x}")

    def thread(self):
        return int(self.gdb.run("python print(gdb.selected_thread().ptid[1])"))

    def _json(self, command):
        try:
            return self.gdb.json(command)
        except (TimeoutError, EOFError):
            self.close()
            raise

    def ask(self, answer):
        """Checks one answer of jitsrc and where it leaves the replay, then goes back."""
        result = self._json(answer.command)
        landed = self.step(), self.thread()
        if result["outcome"] not in STAYS_PUT and result["hops"]:
            self.gdb.run("jitsrc -back")
        check_jitsrc(result, answer, self.buffered)
        if self.moved():
            raise Wrong(f"{answer.command} did not come back to where it was asked")
        if answer.outcome == "emitted" and not answer.values:
            emitter = answer.steps[-1].note
            if landed != (emitter.number, emitter.thread):
                raise Wrong(f"left at (ledger_step, thread) {landed}\nwanted {answer}")
        return result

    def blame(self, stop):
        """jitblame's instructions for the stop's function, by address."""
        start, end = stop.range
        result = self._json(f"jitblame -json {start:#x},{end:#x}")
        if self.moved():
            raise Wrong("jitblame moved the replay")
        lines = {int(line["address"], 16): line for line in result["instructions"]}
        ends = [address + len(line["bytes"]) // 2 for address, line in lines.items()]
        if [*lines, end] != [start, *ends]:
            raise Wrong(f"jitblame's lines do not cover {start:#x} to {end:#x} once: {ends}")
        return lines

    def faults(self, case, questions=None, blame=False, every=False):
        """Yields None for each right answer in the case, and the Wrong or Lost for each other.

        `questions` limits those of each stop; `every` asks jitsrc about each instruction instead.
        """
        for stop in self.ledger.stops[case]:
            for answer in (stop.listed if every else stop.questions)[:questions]:
                self.go(stop)
                yield _fault(self.ask, answer)
            if blame and stop.listed:
                self.go(stop)
                lines = self.blame(stop)
                yield from (_fault(check_blamed, lines.get(a.address), a) for a in stop.listed)

    def check(self, case, **options):
        """Raises the case's first fault."""
        faults = list(self.faults(case, **options))
        assert faults, f"{case} asks nothing"
        for fault in filter(None, faults):
            raise fault


def _fault(check, *arguments):
    try:
        check(*arguments)
    except (Wrong, Lost) as fault:
        return fault
    return None
