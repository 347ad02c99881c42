"""Finds the pattern files, and builds the C core's table from them."""

import os
from pathlib import Path
from typing import NamedTuple

from .. import _native
from ..report.escape import printable
from .reader import Pattern, entries
from .regex import RUNAWAY, for_pcre

BUNDLED = Path(__file__).with_name("patterns.conf")
MAX_FILE_CHARACTERS = 1 << 22
MAX_BAD_ENTRIES = 100


class Source(NamedTuple):
    """A file as it is now. Comparing contents catches an edit within one tick of the clock."""

    path: str
    text: str = ""
    problem: str | None = None


def read(path: Path) -> Source:
    try:
        if path.is_fifo() or (path.is_char_device() and str(path) != os.devnull):  # It would block.
            return Source(str(path), problem="is not a regular file; name one that is")
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        return Source(str(path), problem=f"cannot be read: {error.strerror}")
    if len(text) > MAX_FILE_CHARACTERS:
        return Source(str(path), problem="is over the limit of 4 MiB; is it a pattern file?")
    if "\0" in text[:4]:
        return Source(str(path), problem="is not UTF-8 text; save it as UTF-8")
    return Source(str(path), text)


def user_file() -> Path | None:
    """A relative directory is ignored: it would let the working directory supply expressions."""
    for directory in (os.environ.get("XDG_CONFIG_HOME", ""), os.path.expanduser("~/.config")):
        if os.path.isabs(directory):
            return Path(directory, "jitsrc", "patterns.conf")
    return None


def sources(named: str) -> list[Source]:
    """The files in the order tried. `named` is the setting, and may be empty."""
    paths = [Path(os.path.abspath(named))] if named else []
    if (own := user_file()) and os.path.lexists(own):
        paths.append(own)
    return [read(path) for path in dict.fromkeys([*paths, BUNDLED])]


class Table:
    def __init__(self, files: list[Source]) -> None:
        self.files = files
        self.native = _native.Patterns()
        self.patterns: list[tuple[str, Pattern]] = []
        self._problems: list[str] = []
        for file in files:
            path = printable(file.path)
            if file.problem:
                self._problems.append(f"{path}: {file.problem}")
            too_many = len(self._problems) + MAX_BAD_ENTRIES
            for line, entry in entries(file.text):
                if len(self._problems) == too_many:
                    self._problems.append(
                        f"{path}:{line}: not read from here, after {MAX_BAD_ENTRIES} bad entries"
                    )
                    break
                self._add(f"{path}:{line}", entry)

    def _add(self, origin: str, entry: Pattern | str) -> None:
        try:
            if isinstance(entry, str):
                raise ValueError(entry)
            base, hops, function, source, dest = entry
            self.native.add(for_pcre(base), hops, for_pcre(function), source, dest, origin)
            self.patterns.append((origin, entry))
        except ValueError as cause:
            self._problems.append(f"{origin}: {printable(str(cause))}")

    def problems(self) -> list[str]:
        return self._problems + [
            f"{origin}: a regex {RUNAWAY}, so it is not used; simplify its repeats"
            for origin in self.native.abandoned()
        ]
