"""`jitblame`."""

import gdb

from .. import UserError
from .base import Command, Options, write_unpaged


class Jitblame(Command):
    """Disassemble JIT code, with the emitter and the patchers of every instruction.
    Usage: jitblame [OPTION]... [--] [START,END | START,+LEN | EXPR | NAME]

    END is exclusive. EXPR (default: the selected frame's instruction) means the function around it,
    as the engine announced it, or else as it was copied into place. NAME is a JIT function's name,
    or a part that only one has. The replay is left where it was.

    -html FILE   Write one self-contained web page.
    -exact       Watch every byte, however long the range. Only that is sure to find a lone store
                 that changed nothing. It takes a run for every few instructions.
    -here        Ask about this moment, though resting at a hop of jitsrc's last answer.
    -json        Print one line of JSON.

    It needs a recording: `rr replay`, or gdb's `record full`."""

    name = "jitblame"
    flags = ("json", "here", "exact")
    valued = ("html",)

    def run(self, options: Options, argument: str) -> None:
        from pathlib import Path

        from ..report import blame, blame_html, blame_text
        from ..report.escape import printable
        from ..session import style
        from ..session.charset import typed_path
        from ..session.search import blaming

        page = Path(typed_path(options["html"])) if "html" in options else None
        # Before the search, which may be long.
        if page and (page.is_dir() or not page.parent.is_dir()):
            raise UserError(f"Cannot write {page}; give -html a file in a directory that exists.")
        here, exact, json = (name in options for name in ("here", "exact", "json"))
        result = blaming.blame(argument, here, exact, progress=not json)
        if page:
            page.write_text(blame_html.render(result), encoding="utf-8")
        if json:
            write_unpaged(blame.json_pieces(result))
        elif page:
            for line in (printable(f"Wrote {page}."), *blame.notes(result)):
                gdb.write(f"{line}\n")
        else:
            for line in blame_text.render(result, style.width(), style.current(self.from_tty)):
                gdb.write(f"{line}\n")

    def complete(self, text: str, word: str) -> object:
        from ..session import functions

        if text.startswith("-") and " " not in text:
            return [name for name in self.flags + self.valued if name.startswith(text[1:])]
        if text.rpartition(" ")[0].endswith("-html"):
            return gdb.COMPLETE_FILENAME
        try:
            argument = self.parse(text)[1]
            return (
                functions.completions(argument + " " * text.endswith(" "), word) or self.completer
            )
        except UserError:
            return []


def register() -> None:
    Jitblame()
