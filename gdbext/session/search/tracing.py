"""Answers `jitsrc`, and moves between the hops of the answer."""

import re
from itertools import dropwhile
from typing import Any

from ... import UserError, _native
from ...report.stacks import Stack, helper_count
from ..feeds import target
from . import address, session
from .session import Answer, Place, Session


def _without_rr(stack: Stack) -> Stack:
    """rr diverts a system call through a stub, which has no name, and a library of its own."""
    for depth, frame in reversed(list(enumerate(stack[:16], 1))):
        if (frame["function"] or "").startswith("_syscall_hook_trampoline"):
            return list(dropwhile(lambda each: not each["function"], stack[depth:])) or stack
    return stack


def _hop(current: Session, hop: "_native.Hop") -> dict[str, Any]:
    kind, at, source, first, last, thread, event, stack, syscall, by, _ = hop
    frames = current.host.stacks.frames(stack)
    return {
        "kind": kind,
        "address": f"{at:#x}",
        "source": f"{source:#x}" if source else None,
        "thread": thread,
        "event": current.recorder.event_number(event),
        "changed": [first, last] if kind == "patch" else None,
        "syscall": syscall,
        "by": by,
        "stack": _without_rr(frames) if syscall else frames,
    }


def pattern_line(stack: Stack) -> str:
    """A pattern for the copy with this stack, which needs only its two variables."""
    hops = helper_count(stack)

    def regex(name: str | None) -> str:
        return re.sub(r"[][.*+?^$|(){}\\\"]", ".", name or "<unnamed>")

    base, function = regex(stack[0]["function"]), regex(stack[hops]["function"])
    return f'("{base}", {hops}, "{function}", "SOURCE", "DEST"),'


def trace(expression: str, byte: bool, deep: bool, here: bool, progress: bool) -> dict[str, Any]:
    current = session.current()
    with current.driving(progress) as start:
        question = current.settle_on_question(start, here)
        try:
            at = address.evaluate(expression) if expression else address.selected()
        except UserError:
            if question is start:
                raise
            # It names a variable of the hop's own frame.
            current.visit(start)
            at = address.evaluate(expression)
            current.visit(question)
        _, size, text = address.instruction(at)
        if byte:
            size, text = 0, f".byte 0x{(target.read(at, 1) or b'').hex()}"
        try:
            current.prepare()
            outcome, reason, found = current.search.trace(at, size, deep)
        except KeyboardInterrupt:
            outcome, reason, found = "interrupted", "stopped by Ctrl-C", []
        moved = bool(found) and outcome not in ("unwritten", "file")
        if found:
            current.answer = Answer(question, [hop[-1] for hop in found])
        if moved:
            current.destination = Place(found[-1][-1], found[-1][5], 0)
        current.search.go(current.destination.moment if current.destination else start.moment)
        current.tidy()
    hops = [_hop(current, hop) for hop in found]
    if outcome == "lost" and hops and hops[-1]["kind"] == "copy" and not hops[-1]["source"]:
        reason = (
            f"{reason}; if it is a copy, add to patterns.conf {pattern_line(hops[-1]['stack'])}"
        )
    return {
        "address": f"{at:#x}",
        "text": text,
        "outcome": outcome,
        "reason": reason,
        "hops": hops,
        "asked_earlier": question is not start,
        "moved": moved,
        "warnings": current.warnings(),
    }


def move(number: int | None) -> None:
    """To a hop of the last answer, or with None to where it was asked."""
    current = session.current()
    answer = current.answer
    if not answer:
        raise UserError("There is no answer to move in; ask with `jitsrc EXPR` first.")
    if number is not None and not 1 <= number <= len(answer.hops):
        raise UserError(f"There is no hop {number}; choose from 1 to {len(answer.hops)}.")
    with current.driving():
        current.destination = Place(answer.hops[number - 1], 0, 0) if number else answer.question
