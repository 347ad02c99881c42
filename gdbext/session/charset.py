"""Text on its way between gdb and Python, whose character sets differ where there is no locale."""

import os

import gdb


def for_host(text: str) -> str:
    """gdb rejects a message that its character set cannot hold."""
    charset = gdb.host_charset()
    return text.encode(charset, "backslashreplace").decode(charset)


def for_files(text: str) -> str:
    """A path from gdb, as Python can open it. In gdb 18 with no locale, Python's are ASCII."""
    return os.fsdecode(text.encode(gdb.host_charset(), "surrogateescape"))


def typed_path(text: str) -> str:
    """The same for one that the user has typed. gdb leaves the quotes in a setting's value."""
    if len(text) > 1 and text[0] == text[-1] in "'\"":
        text = text[1:-1]
    return os.path.expanduser(for_files(text))


def path_setting(name: str) -> str:
    """Empty if it is not set."""
    return typed_path(str(gdb.parameter(f"jitsrc {name}") or ""))
