"""The small JITs under gdb's `record full`, which records each case from its start."""

from contextlib import ExitStack

from rig import PROGRAMS
from rig.record_full import MACHINES, started

from .ledger import Ledger
from .recording import Recording, build

SUPPORT = [PROGRAMS / "recorders" / name for name in ("stand_ins.c", "cases.c")]


class Unrecordable(AssertionError):
    """gdb met an instruction or a system call that it cannot record."""


class RecordFull(Recording):
    """The ledger is printed at exit, so it comes from a run of its own."""

    def __init__(self, directory, machine, flags, cases):
        self.machine, self.cases, self.buffered = MACHINES[machine], cases, False
        self.program = build(f"{self.machine.compiler} {flags}", support=SUPPORT)
        self.output = directory / "ledger"
        self._cleanup = ExitStack()
        self.open().run("continue")
        self.close()
        self.ledger = Ledger(self.output.read_text())
        # A patch stores a whole AArch64 instruction, and is reported by the bytes that it changed.
        for note in self.ledger.notes:
            note.loose |= note.kind == "patch" and bool(self.machine.cpu)

    def open(self):
        self.close()
        self.case = None
        start = started(self.machine, self.output, self.program, *self.cases)
        self.gdb = self._cleanup.enter_context(start)
        self.gdb.run("handle SIGUSR1 SIGUSR2 SIGALRM SIGSEGV nostop noprint")
        return self.gdb

    def go(self, stop):
        if not self.gdb or (self.stop and (self.stop.number > stop.number or self.moved())):
            self.open()
        case = next(name for name, stops in self.ledger.stops.items() if stop in stops)
        if case != self.case:
            if self.case:
                self.gdb.run("record stop")
            done = self.cases.index(self.case) + 1 if self.case else 0
            self.gdb.run("tbreak run_case")
            self.gdb.run(f"ignore $bpnum {self.cases.index(case) - done}")
            self.gdb.run("continue")
            self.gdb.run("record full")
        self.case, self.stop = case, stop
        if self.moved():
            self.gdb.run(f"tbreak *{stop.pc:#x} if *(int *){stop.counter:#x} == {stop.number}")
            output = self.gdb.run("continue")
            if self.moved():
                self.close()
                raise Unrecordable(output)
        return self.gdb

    def thread(self):
        """There is one, whose id differs from run to run."""
        return self.stop.thread
