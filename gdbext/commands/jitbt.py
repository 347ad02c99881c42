"""`jitbt`."""

import gdb

from .. import UserError
from .base import Command, Options, write_json


class Jitbt(Command):
    """Print the stack as jitsrc's own unwinder finds it, with the method behind each frame.
    Usage: jitbt [-json] [-exact] [-trace] [-save DIR] [COUNT]

    COUNT       Only this many frames, from the innermost.
    -exact      Under rr, find the callers of JIT frames from the recording's history.
    -trace      Show the rule that each step applied.
    -save DIR   Write a snapshot into a new or empty directory, for `jitsrc unwind DIR`.
    -json       Print one line of JSON.

    The methods are context, cfi, exidx, signal, analysis, frame-pointer, history and scan.
    Only scan is a guess."""

    name = "jitbt"
    flags = ("json", "exact", "trace")
    valued = ("save",)
    completer = gdb.COMPLETE_FILENAME

    def run(self, options: Options, argument: str) -> None:
        from ..report.backtrace import backtrace_text
        from ..session.backtrace import backtrace

        if argument and not (argument.isdecimal() and 0 < int(argument) < 1 << 31):
            raise UserError(f"{argument} is not a number of frames; see `help jitbt`.")
        result = backtrace(
            limit=int(argument) if argument else None,
            exact="exact" in options,
            trace="trace" in options,
            save=options.get("save"),
            progress="json" not in options,
        )
        if "json" in options:
            write_json(result)
        else:
            gdb.write(backtrace_text(result))


def register() -> None:
    Jitbt()
