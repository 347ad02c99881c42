"""The pattern table of this gdb session."""

from .. import UserError, _native
from ..patterns.table import Table, sources, user_file
from ..report.escape import printable
from .charset import path_setting

_table: Table | None = None


def table() -> Table:
    global _table
    files = sources(path_setting("patterns"))
    if _table is None or _table.files != files:
        _table = Table(files)
    return _table


def current() -> tuple[_native.Patterns, list[str]]:
    """The table, which is the same object until a file changes, and each FILE:LINE: cause."""
    now = table()
    return now.native, now.problems()


def describe(argument: str = "") -> str:
    if argument:
        raise UserError("info jitsrc patterns takes no argument; leave it out.")
    now = table()
    lines = ["Patterns, in the order tried:"]
    lines += [f"  {origin}  {tuple(pattern)!r}" for origin, pattern in now.patterns]
    if problems := now.problems():
        lines += ["Not used:", *problems]
    if own := user_file():
        lines.append(f"Add your own to {printable(str(own))}.")
    return "\n".join(lines) + "\n"
