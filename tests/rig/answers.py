"""The recipes of tests/rr-traces/engines.toml, and each instruction's emitter and patches.

The answers come from a log of stores or from the driver's own log, never from jitsrc.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import tomllib

from . import ROOT, engines, stores
from .cache import run
from .record import record

_TABLES = tomllib.loads((ROOT / "tests/rr-traces/engines.toml").read_text())
RECIPES = {name: _TABLES.get(table.get("like"), {}) | table for name, table in _TABLES.items()}


def in_order(wanted, found):
    """Whether `wanted` is a subsequence of `found`."""
    found = iter(found)
    return all(item in found for item in wanted)


@dataclass(frozen=True)
class StoreSite:
    """One store instruction, and the return addresses above it."""

    pcs: tuple
    functions: tuple

    def __str__(self):
        return f"{' < '.join(self.functions[:4])} (+{self.pcs[0]:#x})"

    def matches(self, stack, base):
        pcs = [int(frame["pc"], 16) - base for frame in stack]
        # gdb adds frames for inlined functions and tail calls.
        return pcs[:1] == [self.pcs[0]] and in_order(self.pcs, pcs)


class SimdSite(StoreSite):
    """PCRE2 builds vector instructions in a local array, which sljit_emit_op_custom copies.

    The log sees only that copy, so it tells which call filled the array but not by which store.
    Where the copy is inlined the array may be optimised away, and the logged store is the emitter.
    """

    def matches(self, stack, base):
        pcs = [int(frame["pc"], 16) - base for frame in stack]
        filled = stack[0]["file"].endswith("pcre2_jit_simd_inc.h") and in_order(self.pcs[-4:], pcs)
        return filled or super().matches(stack, base)


@dataclass(frozen=True)
class LineSite:
    """A call into one of asmjit's functions from a line of the driver."""

    line: int
    functions: tuple

    def matches(self, stack, base):
        lines = [frame["line"] for frame in stack if (frame["file"] or "").endswith("asmjit.cc")]
        names = " ".join(frame["function"] or "" for frame in stack)
        return lines[:1] == [self.line] and all(name in names for name in self.functions)


@dataclass(frozen=True)
class Answer:
    address: int
    text: str
    emitter: StoreSite | LineSite
    patches: list | None  # None where the log cannot tell


def disassemble(code):
    """[(range of offsets, text)], by binutils."""
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(code)
        listing = run(
            "objdump", "-Dz", "-bbinary", "-mi386:x86-64", "--no-show-raw-insn", file.name
        )
    rows = re.findall(r"^ *([0-9a-f]+):\t(.*)$", listing, re.M)
    starts = [int(offset, 16) for offset, _ in rows]
    spans = map(range, starts, [*starts[1:], len(code)])
    return [(span, " ".join(text.split())) for span, (_, text) in zip(spans, rows, strict=True)]


def _from_stores(command, recorded):
    output, log = stores.log(*command)
    history = stores.histories(log)
    for (address, code), (logged, twin) in zip(recorded, engines.functions(output), strict=True):
        # The two runs differ only in the addresses that their instructions hold.
        listing = disassemble(code)
        assert [span for span, _ in listing] == [span for span, _ in disassemble(twin)]
        writers = [{s for at in span for s in history[logged + at]} for span, _ in listing]
        emitters = [history[logged + span.start][-1] for span, _ in listing]
        answers = []
        for (span, text), emitter, own in zip(listing, emitters, writers, strict=True):
            # An emitter has finished once some other instruction's first byte has been stored.
            # The last one has had a store for each of its bytes.
            finished = min(
                (
                    other.time
                    for other in emitters
                    if other.time > emitter.time and other not in own
                ),
                default=emitter.time + len(span),
            )
            patches = [StoreSite(s.pcs, s.functions) for s in own if s.time > finished]
            site = StoreSite(emitter.pcs, emitter.functions)
            if "sljit_emit_op_custom" in emitter.functions:
                site, patches = SimdSite(emitter.pcs, emitter.functions), None
            answers.append(Answer(address + span.start, text, site, patches))
        yield answers


def _from_driver(output):
    [(address, code)] = engines.functions(output)
    entries = re.findall(r"^(emit|patch) (\d+) (\d+)$", output, re.M)
    lines = {(kind, int(offset)): int(line) for kind, offset, line in entries}
    answers = []
    for span, text in disassemble(code):
        emitter = LineSite(lines["emit", span.start], ("x86::Assembler::_emit",))
        patched = lines.get(("patch", span.start))
        patches = [LineSite(patched, ("CodeHolder::bindLabel",))] if patched else []
        answers.append(Answer(address + span.start, text, emitter, patches))
    yield answers


@dataclass(frozen=True)
class Recording:
    trace: Path
    functions: list  # (address, bytes) of each generated function
    answers: list  # for each function, an Answer for each instruction


def command(recipe):
    arguments = (argument.format(drivers=engines.DRIVERS) for argument in recipe["arguments"])
    return getattr(engines, recipe["engine"])(), *arguments


def make_recording(recipe, trace):
    done = record(trace, *command(recipe), buffered=recipe.get("buffered", False))
    assert done.returncode == 0, done.stderr
    functions = engines.functions(done.stdout)
    if recipe["engine"] == "asmjit":
        return Recording(trace, functions, list(_from_driver(done.stdout)))
    return Recording(trace, functions, list(_from_stores(command(recipe), functions)))


def differences(answer, base, outcome, emitter, patches):
    """How stacks from jitsrc differ from the right answer, as a list of sentences."""

    def names(stack):
        return " < ".join(f"{frame['function']}:{frame['line']}" for frame in stack[:4])

    found = []
    if outcome != "emitted":
        found.append(f"ended as {outcome}")
    elif not answer.emitter.matches(emitter, base):
        found.append(f"emitter {names(emitter)}, not {answer.emitter}")
    if answer.patches is not None:
        for site in answer.patches:
            if not any(site.matches(stack, base) for stack in patches):
                found.append(f"missed the patch {site}")
        for stack in patches:
            if not any(site.matches(stack, base) for site in answer.patches):
                found.append(f"false patch {names(stack)}")
    return [f"{answer.address:#x} {answer.text}: {sentence}" for sentence in found]
