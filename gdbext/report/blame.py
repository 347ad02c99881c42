"""What jitblame's text, page and JSON share."""

import json
from collections.abc import Iterator
from typing import Any

from .escape import printable

Result = dict[str, Any]
Instruction = dict[str, Any]

UNAUDITED = "A lone store that changed no byte may be missing; `jitblame -exact` finds those too."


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


def notes(result: Result) -> list[str]:
    """What is said after the instructions."""
    lines = [f"warning: {printable(warning)}" for warning in result.get("warnings", ())]
    return lines if result.get("exact", True) else [*lines, UNAUDITED]


def json_pieces(result: Result) -> Iterator[str]:
    """One line of JSON. Whole, it would take ten times the memory of the result."""
    encoded: dict[int, str] = {}

    def stack(frames: object) -> str:
        if id(frames) not in encoded:
            encoded[id(frames)] = json.dumps(frames)
        return encoded[id(frames)]

    def unclosed(value: dict[str, Any], *left_out: str) -> str:
        return json.dumps({key: value[key] for key in value if key not in left_out})[:-1]

    yield unclosed(result, "instructions") + ', "instructions": ['
    for index, each in enumerate(result["instructions"]):
        yield (
            f"{', ' if index else ''}{unclosed(each, 'emitter', 'patches')}, "
            f'"emitter": {stack(each["emitter"])}, '
            f'"patches": [{", ".join(map(stack, each["patches"]))}]}}'
        )
    yield "]}\n"
