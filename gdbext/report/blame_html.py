"""jitblame as one page that needs no network. blame_page.html draws it from the data made here."""

import html
import json
import os
from pathlib import Path
from typing import Any

from .blame import Result, disassembly, extent, notes, without_emitter
from .escape import printable
from .stacks import Folding, Frame, format_frames, frame_name, stacks_of

CONTEXT_LINES = 2
MAX_SOURCE_BYTES = 64 << 20
MAX_LINE_CHARACTERS = 300


def source_lines(path: str, wanted: set[int]) -> dict[int, str]:
    """Those lines of a file and their neighbours; none if it cannot be read."""
    path = os.fsdecode(path.encode(errors="surrogateescape"))
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_SOURCE_BYTES:
            return {}
        # Not splitlines(): a form feed does not end a compiler's line.
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return {}
    lines = text.removesuffix("\n").split("\n")
    return {
        number: printable(lines[number - 1][:MAX_LINE_CHARACTERS].expandtabs(4))
        for line in wanted
        for number in range(max(1, line - CONTEXT_LINES), min(len(lines), line + CONTEXT_LINES) + 1)
    }


class Tables:
    """Each file, frame and stack once, for the instructions to name by number."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[int, set[int]]] = {}
        self._frames: dict[tuple[str, int | None, int | None], int] = {}
        self.stacks: list[dict[str, Any]] = []

    def _frame(self, frame: Frame) -> int:
        file = None
        if path := frame.get("fullname") or frame["file"]:
            file, lines = self._files.setdefault(path, (len(self._files), set()))
            if frame["line"]:
                lines.add(frame["line"])
        key = (frame["function"] or frame_name(frame), file, frame["line"])
        return self._frames.setdefault(key, len(self._frames))

    def add(self, folding: Folding) -> int:
        """Gives the number of its first stack."""
        first = len(self.stacks)
        telling = folding.telling_frames(least=2, most=5)
        for stack, helpers, frames in zip(folding.stacks, folding.helpers, telling, strict=True):
            self.stacks.append(
                {
                    "frames": [self._frame(frame) for frame in stack],
                    "helpers": helpers,
                    "name": frame_name(frames[0]),
                    "label": format_frames(frames),
                }
            )
        return first

    def frames(self) -> list[tuple[str, int | None, int | None]]:
        return [(printable(name), file, line) for name, file, line in self._frames]

    def files(self) -> list[dict[str, Any]]:
        return [
            {"path": printable(path), "lines": source_lines(path, lines)}
            for path, (_, lines) in self._files.items()
        ]


def render(result: Result) -> str:
    emitters, patchers = map(Folding, stacks_of(result))
    tables = Tables()
    tables.add(emitters)
    first_patcher = tables.add(patchers)
    instructions = [
        (
            each["address"],
            each["bytes"],
            disassembly(each),
            emitters.number(each["emitter"]) if each["emitter"] else without_emitter(each),
            [
                first_patcher + patchers.number(patch) if patch else None
                for patch in each["patches"]
            ],
        )
        for each in result["instructions"]
    ]
    title = printable(result.get("name") or result["start"])
    data = {
        "title": title,
        "summary": f"{result['start']} to {result['end']} · {extent(result)}",
        "warnings": notes(result),
        "instructions": instructions,
        "stacks": tables.stacks,
        "frames": tables.frames(),
        "files": tables.files(),
    }
    # With no < in it, nothing in the data can end its element or open a comment.
    encoded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = Path(__file__).with_name("blame_page.html").read_text(encoding="utf-8")
    head, middle, tail = template.split("@@")
    return (
        head
        + html.escape(title).encode("ascii", "xmlcharrefreplace").decode()
        + middle
        + encoded
        + tail
    )
