"""Which frames of a stack are worth showing, and how a frame reads."""

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .escape import printable

Frame = dict[str, Any]
Stack = list[Frame]
Style = Callable[[str, str], str]
"""style(kind, text), where kind is "address", "function", "filename" or "metadata"."""

MAX_NAMELESS_HELPERS = 3
LONG_NAME = 48
# A function's own name, in lower case and without underscores.
WRITES_BYTES = re.compile(
    r"mem(cpy|move|set)\w*|(gi|libc|int)*(realloc|mremap(chunk)?)|pushback|emplaceback|construct|new|operator=|d[bwdq]|emit[bwlq]?"
    r"|(infallible|internal)?(put|emit|write|append|store|push|set|out)(unaligned|raw)?"
    r"([ui]?(8|16|32|64)u?(le|be)?|bytes?|short|u?int(8|16|32|64)?|[dq]?word|value)(unchecked)?"
    r"|(infallible|internal)?(put|append)"
)
# So much of a function's stacks must start in one function for that to count as common to all.
NEARLY_ALL = 0.9


def plain(kind: str, text: str) -> str:
    return text


def without_template_arguments(name: str) -> str:
    kept, depth = [], 0
    for piece in re.findall(r"operator\s*[-<>=]+|[<>]|\w+|[^<>\w]+", name):
        if piece == "<" and not depth:
            kept.append("<...>")
        depth += piece == "<"
        if not depth:
            kept.append(piece)
        elif piece == ">":
            depth -= 1
    return name if depth else "".join(kept)


@functools.lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    return printable(without_template_arguments(name) if len(name) > LONG_NAME else name)


@functools.lru_cache(maxsize=4096)
def writes_bytes(name: str | None) -> bool:
    """Whether a function, by its name, only stores what its caller has computed."""
    own = without_template_arguments(name or "").replace("(anonymous namespace)", "")
    own = own.replace("<...>", "").partition("(")[0].rpartition("::")[2].partition(".")[0]
    return bool(WRITES_BYTES.fullmatch(own.replace("_", "").lower()))


def helper_count(stack: Stack) -> int:
    """How many innermost frames are byte-writing helpers. One frame is always left."""
    count = 0
    for depth, frame in enumerate(stack[:-1], 1):
        if writes_bytes(frame["function"]):
            count = depth
        # Without libc's debug symbols, the frames below realloc have no names.
        elif frame["function"] or depth > MAX_NAMELESS_HELPERS:
            break
    return count


def frame_name(frame: Frame) -> str:
    return short_name(frame["function"] or frame["pc"] or "??")


def format_frame(frame: Frame, style: Style = plain) -> str:
    """`name (file:line)`, or as much of that as is known."""
    text = style("function" if frame["function"] else "address", frame_name(frame))
    if not frame["file"]:
        return text
    line = f":{frame['line']}" if frame["line"] else ""
    return f"{text} ({style('filename', printable(os.path.basename(frame['file'])))}{line})"


def format_frames(frames: Sequence[Frame], style: Style = plain, width: int | None = None) -> str:
    """`callee < caller < ...`, without the callers that do not fit in `width` columns."""
    count = len(frames)
    if width is not None:
        sizes = [len(format_frame(frame)) for frame in frames]
        while (
            count > 1 and sum(sizes[:count]) + 3 * (count - 1) + 6 * (count < len(frames)) > width
        ):
            count -= 1
    shown = [format_frame(frame, style) for frame in frames[:count]]
    return " < ".join(shown + ["..."] * (count < len(frames)))


def format_stack(
    stack: Stack, style: Style = plain, width: int | None = None, callers: int = 3
) -> str:
    """One stack on its own: its helpers, if there is room, and `callers` frames more."""
    helpers = helper_count(stack)
    # A copy routine has no name without libc's debug symbols.
    nameless = len(stack) > 1 and not helpers and not stack[0]["function"]
    frames = stack[: helpers + nameless + callers]
    if width is not None and len(format_frames(frames)) > width:
        frames = frames[helpers:]
    return format_frames(frames, style, width)


def stacks_of(result: dict[str, Any]) -> tuple[Iterator[Stack], Iterator[Stack]]:
    """The emitters and the patchers of a jitblame result."""
    instructions = result["instructions"]
    return (
        (each["emitter"] for each in instructions if each["emitter"]),
        (patch for each in instructions for patch in each["patches"] if patch),
    )


class Folding:
    """Many stacks, less the inner helpers and the outer callers that they have in common.

    Stacks that read the same share a number, which indexes `stacks` and `helpers`.
    """

    def __init__(self, stacks: Iterable[Stack]) -> None:
        self.stacks: list[Stack] = []
        self._numbers: dict[int, int] = {}
        places: dict[tuple[object, ...], int] = {}
        paths: dict[tuple[int, ...], int] = {}
        for stack in stacks:
            if id(stack) in self._numbers:
                continue
            path = tuple(
                places.setdefault((f["function"], f["file"], f["line"] or f["pc"]), len(places))
                for f in stack
            )
            self._numbers[id(stack)] = paths.setdefault(path, len(paths))
            if len(paths) > len(self.stacks):
                self.stacks.append(stack)
        self._paths = list(paths)
        self.helpers = [helper_count(stack) for stack in self.stacks]
        self.outer = self._count_outer()
        while self._fold_common_helper():
            pass

    def number(self, stack: Stack) -> int:
        return self._numbers[id(stack)]

    def _count_outer(self) -> int:
        """The outermost frames that all share. Each stack keeps one frame past its helpers."""
        spare = (len(path) - 1 - n for path, n in zip(self._paths, self.helpers, strict=True))
        most, count = min(spare, default=0), 0
        while count < most and len({path[-1 - count] for path in self._paths}) == 1:
            count += 1
        return count

    def _fold_common_helper(self) -> bool:
        """Folds a function that nearly all start in, if its callers say more than its own lines."""
        leading = [stack[n]["function"] for stack, n in zip(self.stacks, self.helpers, strict=True)]
        name, count = Counter(leading).most_common(1)[0] if leading else (None, 0)
        if name is None or count < NEARLY_ALL * len(leading):
            return False
        members = [i for i, function in enumerate(leading) if function == name]
        lines, callers = set(), set()
        for i in members:
            path, at = self._paths[i], self.helpers[i]
            if at + 1 >= len(path) - self.outer or self.stacks[i][at + 1]["function"] == name:
                return False
            lines.add(path[at])
            callers.add(path[at + 1])
        if len(lines) > 1 and len(callers) < len(lines):
            return False
        for i in members:
            self.helpers[i] += 1
        return True

    def common_callers(self) -> Stack:
        return self.stacks[0][-self.outer :] if self.outer else []

    def telling_frames(self, least: int, most: int) -> list[Stack]:
        """For each stack, from `least` to `most` frames: as many as tell it from the others."""
        paths = [
            path[start : len(path) - self.outer][:most]
            for path, start in zip(self._paths, self.helpers, strict=True)
        ]
        sharing = Counter(path[:n] for path in set(paths) for n in range(least, len(path) + 1))
        frames = []
        for stack, start, path in zip(self.stacks, self.helpers, paths, strict=True):
            count = min(least, len(path))
            while count < len(path) and sharing[path[:count]] > 1:
                count += 1
            frames.append(stack[start : start + count])
        return frames
