"""What every command shares: option parsing, errors and output."""

import sys
from collections.abc import Iterable

import gdb

from .. import UserError

Options = dict[str, str]
"""The options given, without their dash. One that takes no value maps to ""."""


def split_word(text: str) -> tuple[str, str]:
    """Takes the first word, which may be quoted, off `text`."""
    if text[:1] in ("'", '"'):
        word, closed, rest = text[1:].partition(text[0])
        if not closed:
            raise UserError(f"The quote in {text} is not closed; add the closing {text[0]}.")
        return word, rest.strip()
    word, *others = text.split(None, 1) or [""]
    return word, "".join(others)


class Command(gdb.Command):
    """A command whose options come first. The subclass's docstring is its help."""

    name: str
    flags: tuple[str, ...] = ()
    valued: tuple[str, ...] = ()
    completer = gdb.COMPLETE_EXPRESSION
    from_tty = False

    def __init__(self) -> None:
        if type(self).complete is Command.complete:
            super().__init__(self.name, gdb.COMMAND_DATA, self.completer)
        else:
            super().__init__(self.name, gdb.COMMAND_DATA)

    def __del__(self) -> None:
        """Takes the name back from a script that is defining it, as Mozilla's does `jitsrc`.

        gdb has no event for that. It drops this object in the middle of the other's constructor,
        so a profile hook waits until that is done.
        """
        definer = sys._getframe().f_back
        if not definer or definer.f_globals is globals() or sys.getprofile():
            return
        command = type(self)

        def take_back(frame: object, event: str, argument: object) -> None:
            if frame is definer:
                sys.setprofile(None)
                command()

        sys.setprofile(take_back)

    def run(self, options: Options, argument: str) -> None:
        raise NotImplementedError

    def complete(self, text: str, word: str) -> object:
        return self.completer

    def parse(self, text: str) -> tuple[Options, str]:
        options: Options = {}
        text = text.strip()
        while text.startswith("-") and (text[1:2].isalpha() or text[1:2] == "-"):
            word, text = split_word(text)
            if word == "--":
                break
            name = word.lstrip("-")
            if name in self.flags:
                options[name] = ""
            elif name in self.valued:
                options[name], text = split_word(text)
                if not options[name]:
                    raise UserError(f"-{name} needs a value; see `help {self.name}`.")
            else:
                raise UserError(f"{self.name} has no option {word}; see `help {self.name}`.")
        return options, text

    def invoke(self, argument: str, from_tty: bool) -> None:
        from ..session import front_ends

        self.dont_repeat()
        self.from_tty = from_tty
        try:
            with front_ends.following():
                self.run(*self.parse(argument))
        except (UserError, gdb.error, OSError) as error:
            from ..report.escape import printable
            from ..session.charset import for_host

            raise gdb.GdbError(for_host(printable(" ".join(str(error).splitlines())))) from None
        except MemoryError:
            raise gdb.GdbError(f"{self.name} ran out of memory; ask about less.") from None


def write_unpaged(pieces: Iterable[str]) -> None:
    with gdb.with_parameter("pagination", False):
        for piece in pieces:
            gdb.write(piece)


def write_json(value: object) -> None:
    import json

    write_unpaged([json.dumps(value), "\n"])
