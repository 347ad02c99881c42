"""`info jitsrc [TOPIC]`."""

import importlib

import gdb

from .. import UserError, __version__
from .base import Command, Options, split_word

# topic: the module under session/ whose describe(argument: str) -> str answers it
TOPICS: dict[str, str] = {
    "stats": "unwinder",
    "patterns": "patterns",
    "functions": "functions",
}


def describe(topic: str, argument: str = "") -> str:
    module = importlib.import_module(f"..session.{TOPICS[topic]}", __package__)
    return str(module.describe(argument))


class Info(Command):
    """Show the state of jitsrc.
    Usage: info jitsrc [patterns | functions [PATTERN] | stats]

    patterns    The copy patterns in the order tried, and each bad entry as FILE:LINE: cause.
    functions   The JIT functions whose names are known now.
    stats       Frames unwound by each method, and the memory that the tables take."""

    name = "info jitsrc"

    def run(self, options: Options, argument: str) -> None:
        topic, rest = split_word(argument)
        if not topic:
            from ..extension import PACKAGE
            from ..report.escape import printable

            gdb.write(f"jitsrc {__version__} in {printable(str(PACKAGE))}\n{describe('patterns')}")
            gdb.write("See also `info jitsrc functions` and `info jitsrc stats`.\n")
        elif topic in TOPICS:
            gdb.write(describe(topic, rest))
        else:
            raise UserError(f"There is no topic {topic}; choose from {', '.join(TOPICS)}.")

    def complete(self, text: str, word: str) -> object:
        if text.startswith("functions "):
            from ..session import functions

            return functions.completions(text.removeprefix("functions ").lstrip(), word)
        return [topic for topic in TOPICS if topic.startswith(text)]


def register() -> None:
    Info()
