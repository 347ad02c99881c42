"""Wording that jitblame's text and page share."""

from typing import Any

from .escape import printable

Result = dict[str, Any]
Instruction = dict[str, Any]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def extent(result: Result) -> str:
    size = int(result["end"], 16) - int(result["start"], 16)
    return f"{counted(len(result['instructions']), 'instruction')}, {counted(size, 'byte')}"


def disassembly(instruction: Instruction) -> str:
    return printable((instruction["text"] or "").expandtabs().rstrip())


def without_emitter(instruction: Instruction) -> str:
    """What is said of an instruction in place of its emitter."""
    reason = instruction.get("reason")
    return printable(f"{instruction['outcome']}: {reason}" if reason else instruction["outcome"])
