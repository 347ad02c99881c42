"""Python's regular expressions on the C core's PCRE2, which has a limit on backtracking."""

import re

from .._native import Patterns

RUNAWAY = "backtracks without end"


def for_pcre(regex: str) -> str:
    """Python reads `{,n}` as `{0,n}`; PCRE2 before 10.43 takes it for plain text."""
    return re.sub(r"(\\.)|\{(?=,\d*\})", lambda match: match[1] or "{0", regex)


class Regex:
    """One that may match anywhere in a name. It is a table of one pattern."""

    def __init__(self, text: str) -> None:
        """Raises ValueError with the cause."""
        # By itself first, since the wrapping would pair the parentheses of `a)(b`.
        for regex in for_pcre(text), f"(?s:.*?)(?:{for_pcre(text)})":
            self._table = Patterns()
            try:
                self._table.add(regex, 0, "", "", "", "")
            except ValueError as error:
                raise ValueError(str(error).rpartition("regex: ")[2]) from None

    def search(self, name: str) -> bool | None:
        """None once it has run into the limit."""
        return bool(self._table.matches([name])) or (None if self._table.abandoned() else False)
