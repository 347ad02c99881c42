"""Keeps names and paths from the target as plain text in a terminal."""

import re


def readable(text: str) -> str:
    """Puts together the characters of a UTF-8 path that Python has decoded as ASCII."""
    return re.sub(
        "[\udc80-\udcff]+",
        lambda run: run[0].encode(errors="surrogateescape").decode(errors="surrogateescape"),
        text,
    )


def printable(text: str) -> str:
    """Spells out control characters, so that text cannot move the cursor or change colours."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else c.encode("unicode_escape").decode() for c in readable(text)
    )
