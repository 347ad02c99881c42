"""The recordings that the search benchmarks share, and the by-hand floor they are timed beside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from rig import ROOT, engines
from rig.answers import disassemble
from rig.debugger import Debugger, replay
from rig.record import compile_program, record

from . import timed

Hops = list[dict[str, Any]]
PATIENCE = 1800


@dataclass(frozen=True)
class Recording:
    trace: Path
    start: int
    size: int
    instructions: list[int]

    def sample(self, count: int) -> list[int]:
        """Addresses of instructions spread evenly over the function."""
        total = len(self.instructions)
        return [self.instructions[total * (2 * i + 1) // (2 * count)] for i in range(count)]

    @contextmanager
    def at_the_end(self) -> Iterator[Debugger]:
        """A fresh replay, run to where every question is asked."""
        with replay(self.trace) as gdb:
            gdb.run("tbreak finished")
            gdb.run("continue", PATIENCE)
            yield gdb


@dataclass(frozen=True)
class Subject:
    name: str
    protected: bool  # whether the code is write-protected once it is installed
    command: Callable[[Path, int], list[Any]]  # for a function of about that many instructions
    longest: int = 100_000

    def record(self, scratch: Path, instructions: int, idle: float = 0) -> Recording:
        trace = Path(mkdtemp(dir=scratch), "trace")
        command = self.command(scratch, instructions)
        done = record(trace, *command, env={"IDLE_SECONDS": str(idle)}, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        start, code = engines.functions(done.stdout)[0]
        return Recording(trace, start, len(code), [start + s.start for s, _ in disassemble(code)])


def _ours(mode: str, scratch: Path, count: int) -> list[Any]:
    return [compile_program(scratch / "jit", ROOT / "bench/jit.c"), mode, str(count // 5)]


def _luajit(_: Path, count: int) -> list[Any]:
    return [engines.luajit(), engines.DRIVERS / "loop.lua", str(count // 12)]


def _pcre2(_: Path, count: int) -> list[Any]:
    repeats = count // 24
    return [engines.pcre2(), r"\w\d\s" * repeats, "a1 " * repeats]


def _asmjit(mode: str, _: Path, count: int) -> list[Any]:
    return [engines.asmjit(), mode, str(count // 16)]


SUBJECTS = (
    Subject("our JIT, protected", True, partial(_ours, "protected")),
    Subject(
        "our JIT, writable", False, partial(_ours, "writable"), longest=1000
    ),  # it grows as the above
    Subject("LuaJIT", True, _luajit, longest=1000),  # a trace holds 4,000 IR instructions
    # Its copy loop is one tick of softticks, in which rr orders checkpoints by single steps.
    Subject("PCRE2", False, _pcre2, longest=10_000),
    Subject("asmjit", False, partial(_asmjit, "single")),
)


def ask(gdb: Debugger, address: int) -> tuple[float, Hops]:
    """How long jitsrc takes, and its hops."""
    answer: dict[str, Any] = {}
    seconds = timed(lambda: answer.update(gdb.json(f"jitsrc -json {address:#x}", PATIENCE)))
    assert answer["outcome"] == "emitted", answer
    return seconds, answer["hops"]


def by_hand(gdb: Debugger, hops: Hops) -> float:
    """How long one `watch` and one `reverse-continue` take for each hop, its address known."""

    def follow() -> None:
        for hop in hops:
            changed = hop["changed"][0] if hop["kind"] == "patch" else 0
            gdb.run(f"watch *(char *) {int(hop['address'], 16) + changed:#x}")
            stop = gdb.run("reverse-continue", PATIENCE)
            assert "New value" in stop, stop
            gdb.run("delete")

    return timed(follow)
