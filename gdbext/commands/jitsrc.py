"""`jitsrc`."""

import gdb

from .. import UserError
from .base import Command, Options, write_json


class Jitsrc(Command):
    """Find the line of a JIT compiler that wrote an instruction.
    Usage: jitsrc [-json] [-byte] [-deep] [-here] [--] [EXPR]
           jitsrc -hop N | -back

    Follows the instruction at EXPR (default: the selected frame's) back through a recording, past
    every copy and patch, to its emitter. Leaves the replay at the emitter's store, so that bt, up
    and print work there.

    -byte    Trace one byte of anything: an operand, a constant pool, plain data.
    -deep    Go on past the emitter, to the code that computed the value.
    -here    Ask about this moment, though resting at a hop of the last answer.
    -json    Print one line of JSON.
    -hop N   Move to hop N of the last answer; 1 is the newest.
    -back    Return to where the question was asked.

    It needs a recording: `rr replay`, or gdb's `record full`."""

    name = "jitsrc"
    flags = ("json", "byte", "deep", "here", "back")
    valued = ("hop",)

    def run(self, options: Options, argument: str) -> None:
        from ..report.trail import render
        from ..session import style
        from ..session.search import tracing

        if "hop" in options or "back" in options:
            self.move(options, argument)
            return
        byte, deep, here, json = (name in options for name in ("byte", "deep", "here", "json"))
        result = tracing.trace(argument, byte, deep, here, progress=not json)
        if json:
            write_json(result)
        else:
            lines = render(result, style.width(), style.current(self.from_tty))
            gdb.write("".join(f"{line}\n" for line in lines))

    def move(self, options: Options, argument: str) -> None:
        from ..session import frame_names
        from ..session.search import tracing

        if argument or options.keys() - {"json"} not in ({"hop"}, {"back"}):
            raise UserError("-hop and -back go alone; see `help jitsrc`.")
        number = options.get("hop")
        if number is not None and not number.isdecimal():
            raise UserError(f"-hop needs the number of a hop, not {number}; see `help jitsrc`.")
        tracing.move(None if number is None else int(number))
        if "json" in options:
            write_json({"hop": number and int(number)})
        else:
            frame_names.show_selected()


def register() -> None:
    Jitsrc()
