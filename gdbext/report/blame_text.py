"""jitblame in a terminal."""

import itertools
from collections.abc import Iterator

from .blame import Instruction, Result, disassembly, extent, notes, without_emitter
from .escape import printable
from .stacks import Folding, Stack, Style, format_frames, stacks_of

MAX_TEXT_COLUMNS = 40
# With less room than this beside the code, each emitter goes on a line above its run.
MIN_EMITTER_COLUMNS = 50
PATCHED = "patched by "


class Labels:
    """The one-line form of each of many stacks, made once."""

    def __init__(self, stacks: Iterator[Stack], style: Style, width: int | None) -> None:
        self.folding = Folding(stacks)
        self._texts = [
            format_frames(frames, style, width)
            for frames in self.folding.telling_frames(least=2, most=5)
        ]

    def __getitem__(self, stack: Stack) -> str:
        return self._texts[self.folding.number(stack)] if stack else "an unknown writer"


def render(result: Result, width: int | None, style: Style) -> Iterator[str]:
    """The lines, without their ends. `width` is the terminal's, or None for no limit."""
    instructions = result["instructions"]
    texts = [disassembly(each) for each in instructions]
    address_columns = max((len(each["address"]) for each in instructions), default=0)
    text_columns = min(MAX_TEXT_COLUMNS, max(map(len, texts), default=0))
    indent = address_columns + text_columns + 4
    beside = not width or width - indent >= MIN_EMITTER_COLUMNS
    patch_indent = indent + 2 if beside else address_columns + 6

    def room(used: int) -> int | None:
        return width - used if width else None

    emitter_stacks, patch_stacks = stacks_of(result)
    emitters = Labels(emitter_stacks, style, room(indent if beside else 0))
    patchers = Labels(patch_stacks, style, room(patch_indent + len(PATCHED)))

    if result.get("asked_earlier"):
        yield "Asked at the moment of the last question; `jitblame -here` asks about this one."
    name = style("function", printable(result["name"])) + "  " if result.get("name") else ""
    bounds = f"{style('address', result['start'])} to {style('address', result['end'])}"
    yield f"{name}{bounds}  ({extent(result)})"
    if callers := emitters.folding.common_callers():
        lead = "All emitted under "
        yield lead + format_frames(callers[:4], style, room(len(lead)))

    def source(pair: tuple[Instruction, str]) -> int | str:
        stack = pair[0]["emitter"]
        return emitters.folding.number(stack) if stack else without_emitter(pair[0])

    for key, run in itertools.groupby(zip(instructions, texts, strict=True), source):
        label = style("metadata", key) if isinstance(key, str) else None
        for index, (instruction, text) in enumerate(run):
            label = label or emitters[instruction["emitter"]]
            address = instruction["address"]
            code = f"{style('address', address)}{' ' * (address_columns - len(address))}  {text}"
            note = style("metadata", "|") if index else label
            if not beside:
                yield from [f"  {code}"] if index else [label, f"  {code}"]
            elif len(text) <= text_columns:
                yield f"{code}{' ' * (text_columns - len(text))}  {note}"
            else:
                yield from [code] if index else [code, " " * indent + label]
            for patch, repeats in itertools.groupby(patchers[p] for p in instruction["patches"]):
                count = sum(1 for _ in repeats)
                times = f" ({count} times)" if count > 1 else ""
                yield " " * patch_indent + style("metadata", PATCHED) + patch + times
    yield from notes(result)
