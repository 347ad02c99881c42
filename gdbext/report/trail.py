"""The answer of `jitsrc`, as text."""

from collections.abc import Iterator
from typing import Any

from .escape import printable
from .stacks import Style, format_stack, helper_count

VERBS = {
    "copy": "copied",
    "patch": "patched",
    "emit": "emitted",
    "syscall": "kernel",
    "value": "value",
}
PLACES = {"emit": "the emitter's store", "syscall": "the system call"}


def _note(hop: dict[str, Any], style: Style) -> tuple[str, str]:
    """What follows a hop's stack, plain and styled."""
    words: list[tuple[str, str]] = []
    if hop["changed"]:
        first, last = hop["changed"]
        words.append(("", f"byte {first}" if first == last else f"bytes {first}-{last}"))
    if hop["syscall"]:
        words.append(("", f"by {hop['syscall']}"))
    if hop["source"]:
        words += [("", "from"), ("address", hop["source"])]
    if (hop["by"] or "").startswith("pattern"):
        words.append(("metadata", printable(f"({hop['by']})")))
    plain = " ".join(text for _, text in words)
    return plain, " ".join(style(kind, text) if kind else text for kind, text in words)


def render(result: dict[str, Any], width: int | None, style: Style) -> Iterator[str]:
    if result["asked_earlier"]:
        yield "Asked at the moment of the last question; `jitsrc -here` asks about this one."
    yield f"{style('address', result['address'])}  {printable(result['text'])}"
    hops = result["hops"]
    threads = len({hop["thread"] for hop in hops}) > 1
    for number, hop in enumerate(hops, 1):
        lead = f"{number:3}  {VERBS[hop['kind']]:8} "
        plain, note = _note(hop, style)
        thread = f"  [thread {hop['thread']}]" if threads else ""
        room = width and max(40, width - len(lead) - len(plain) - len(thread) - 3)
        callers = 4 if hop["kind"] == "emit" else 2
        # Of a copy routine's frames, the one that the engine called says most.
        inner = max(0, helper_count(hop["stack"]) - 1) if hop["kind"] == "copy" else 0
        stack = format_stack(hop["stack"][inner:], style, room, callers)
        yield f"{lead}{stack}{'  ' if note else ''}{note}{thread}"
    for warning in result["warnings"]:
        yield f"warning: {printable(warning)}"
    if result["reason"]:
        label = "" if result["outcome"] == "emitted" else f"{result['outcome']}: "
        yield printable(f"{label}{result['reason']}")
    if result["moved"]:
        place = PLACES.get(hops[-1]["kind"], f"hop {len(hops)}")
        yield f"Now at {place}. `jitsrc -back` returns."
