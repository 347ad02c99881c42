"""Keeps names and paths from the target as plain text in a terminal."""


def printable(text: str) -> str:
    """Spells out control characters, so that text cannot move the cursor or change colours."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
