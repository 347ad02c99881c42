"""Answers `jitblame`."""

import re
from typing import Any

import gdb

from ... import UserError
from .. import functions
from ..feeds import target
from . import address, listing, session
from .session import Session

MAX_BYTES = 4 << 20
BATCH = 20_000  # Instructions. The core needs about 3 KiB for each.
MAX_NAMES_SHOWN = 5
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|->|.""")


def _split_range(text: str) -> tuple[str, str] | None:
    """At its last comma that is not in brackets or quotes."""
    depth, comma = 0, None
    for token in TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and not depth:
            comma = token.start()
    return None if comma is None else (text[:comma].strip(), text[comma + 1 :].strip())


def _length(expression: str) -> int:
    try:
        return int(gdb.parse_and_eval(expression))
    except gdb.error as error:
        raise UserError(f"{str(error).rstrip('.')}; give a length, as in START,+64.") from None


def _evaluate(text: str) -> tuple[int, int | None]:
    """A range, or one address."""
    parts = None if address.PASTED.fullmatch(text) else _split_range(text)
    if not parts:
        return address.evaluate(text) if text else address.selected(), None
    first, last = parts
    if not first or last in ("", "+"):
        raise UserError("The range lacks a bound; give START,END or START,+LEN.")
    start = address.evaluate(first)
    return start, start + _length(last[1:]) if last[0] == "+" else address.evaluate(last)


def _only(text: str, found: list[functions.Function]) -> functions.Function:
    if len(found) == 1:
        return found[0]
    shown = ", ".join(f"{each.name} at {each.start:#x}" for each in found[:MAX_NAMES_SHOWN])
    more = ", ..." if len(found) > MAX_NAMES_SHOWN else ""
    raise UserError(f"{len(found)} functions match {text} ({shown}{more}); give one's address.")


def _locate(text: str) -> tuple[int, int | None]:
    """A whole name comes before an expression, and that before a part of a name."""
    name = text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"" else text
    found = functions.named(name) if name and not address.PASTED.fullmatch(name) else []
    exact = [each for each in found if each.name == name]
    try:
        if not exact:
            return _evaluate(text)
    except UserError:
        if not found:
            raise
    return _only(name, exact or found)[1:]


def _function_around(current: Session, at: int) -> tuple[int, int]:
    if function := functions.at(at):
        return function.start, function.end
    block = gdb.selected_inferior().progspace.block_for_pc(at)
    while block and block.superblock and not block.superblock.is_static:
        block = block.superblock
    if block and block.function:
        return block.start, block.end
    if extent := current.search.extent(at):
        return extent
    raise UserError(
        f"No function is known at {at:#x}, and no copy put it there; give START,END or START,+LEN."
    )


def _read(start: int, end: int) -> bytes:
    if end <= start:
        raise UserError(f"The range from {start:#x} to {end:#x} is empty; END must be above START.")
    if end - start > MAX_BYTES:
        raise UserError(
            f"The range has {end - start:,} bytes; ask about {MAX_BYTES >> 20} MiB at most."
        )
    code = target.read(start, end - start)
    if code is None:
        raise UserError(f"Part of {start:#x} to {end:#x} is not mapped; see `info proc mappings`.")
    return code


def _in_batches(
    current: Session, lines: list[address.Instruction], exact: bool
) -> tuple[list[Any], bool]:
    """The answers, and whether all were audited."""
    answers: list[Any] = []
    audited = True
    for first in range(0, len(lines), BATCH):
        if answers and answers[-1][0] == "interrupted":
            return answers + answers[-1:] * (len(lines) - first), audited
        sizes = bytes(line.size for line in lines[first : first + BATCH])
        more, also = current.search.blame(lines[first].address, sizes, exact)
        answers += more
        audited &= also
    return answers, audited


def blame(text: str, here: bool, exact: bool, progress: bool) -> dict[str, Any]:
    current = session.current()
    with current.driving(progress) as place:
        question = current.settle_on_question(place, here)
        try:
            start, end = _locate(text)
        except UserError:
            if question is place:
                raise
            # It names a variable of the hop's own frame.
            current.visit(place)
            start, end = _locate(text)
            current.visit(question)
        address.require_mapped(start)
        try:
            current.prepare()
            if end is None:
                start, end = _function_around(current, start)
                current.visit(question)
            lines = listing.instructions(start, _read(start, end))
            code = _read(start, lines[-1].address + lines[-1].size)
            function = functions.at(start)
            answers, audited = _in_batches(current, lines, exact)
        finally:
            current.search.go(place.moment)
            current.tidy()
    frames = current.host.stacks.frames
    return {
        "name": function.name if function else None,
        "start": f"{start:#x}",
        "end": f"{end:#x}",
        "instructions": [
            {
                "address": f"{at:#x}",
                "bytes": code[at - start : at - start + size].hex(),
                "text": text,
                "outcome": outcome,
                "reason": reason,
                "emitter": None if emitter is None else frames(emitter),
                "patches": [frames(patch) for patch in patches],
            }
            for (at, size, text), (outcome, reason, emitter, patches) in zip(
                lines, answers, strict=True
            )
        ],
        "exact": audited,
        "asked_earlier": question is not place,
        "warnings": current.warnings(),
    }
