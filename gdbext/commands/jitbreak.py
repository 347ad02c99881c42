"""`jitbreak`."""

import gdb

from .. import UserError
from .base import Command, Options, split_word, write_json


def split_condition(text: str) -> tuple[str, str]:
    """PATTERN [if CONDITION]. The pattern is taken as it stands, unless quotes enclose it."""
    if text[:1] in ("'", '"') and text[0] in text[1:]:
        pattern, rest = split_word(text)
        if not rest or rest.startswith(("if ", "if(")):
            return pattern, rest[2:].strip()
    pattern, _, condition = text.partition(" if ")
    return pattern.strip(), condition.strip()


class JitBreak(Command):
    """Stop on entry to each JIT function, present or future, whose name contains PATTERN.
    Usage: jitbreak [-regex] [-once] PATTERN [if CONDITION]
           jitbreak -list [-json]
           jitbreak -delete N

    PATTERN is plain text, so a name works as pasted, and * is every function.
    It stops before the first instruction. Interpreted and inlined calls are not stops.

    -regex      PATTERN is a regular expression, as in Python.
    -once       Delete the breakpoint when it first stops.
    -list       Show each jitbreak and the functions that it has found.
    -delete N   Delete one.

    N is an ordinary breakpoint number: condition, ignore, commands and disable take it."""

    name = "jitbreak"
    flags = ("regex", "once", "list", "json")
    valued = ("delete",)

    def run(self, options: Options, argument: str) -> None:
        from ..report import functions as report
        from ..session.jitbreak import events, listing

        if "delete" in options:
            self.delete([options["delete"], *argument.split()])
            events.update()
        elif "list" in options:
            if argument:
                raise UserError("-list takes no pattern; try `info jitsrc functions PATTERN`.")
            state = listing.describe_all(events.update())
            if "json" in options:
                write_json(state)
            else:
                gdb.write(report.breakpoint_lines(state["breakpoints"]))
        elif "json" in options:
            raise UserError("-json goes with -list; try `jitbreak -list -json`.")
        else:
            self.create(options, *split_condition(argument))

    def create(self, options: Options, pattern: str, condition: str) -> None:
        from ..report import functions as report
        from ..session.jitbreak import events, listing, requests

        if not pattern:
            raise UserError("jitbreak needs part of a function's name, or * for all of them.")
        request = requests.Request(pattern, "regex" in options, "once" in options, condition)
        requests.add(request)
        try:
            run = events.update()
        except BaseException:
            request.handle.delete()
            raise
        gdb.write(report.created(listing.describe(request, run)))
        # Before libc is loaded it is too early to tell.
        first = len(requests.existing()) == 1
        if first and run and run.hooks.sees_writes() and not run.names.announces():
            gdb.write(f"{report.NONE_SO_FAR}\n")

    def delete(self, numbers: list[str]) -> None:
        from ..session.jitbreak import requests

        existing = {str(request.number): request for request in requests.existing()}
        for number in numbers:
            if number not in existing:
                raise UserError(f"There is no jitbreak {number}; `jitbreak -list` shows them.")
        for number in set(numbers):
            existing[number].handle.delete()

    def complete(self, text: str, word: str) -> object:
        from ..session import functions

        if text.startswith("-") and " " not in text:
            return [name for name in self.flags + self.valued if name.startswith(text[1:])]
        try:
            return functions.completions(self.parse(text)[1] + " " * text.endswith(" "), word)
        except UserError:
            return []


def register() -> None:
    JitBreak()
