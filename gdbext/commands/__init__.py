"""The gdb commands, one to a file.

These files are imported as gdb starts, so each imports the rest of jitsrc only when it runs.
"""

import importlib

import gdb

MODULES = [
    "settings",
    "info",
    "jitsrc",
    "jitblame",
    "jitbreak",
    "backtrace",
    "jitbt",
    "unwinder",
]


def register() -> None:
    """Defines every command. Doing so again changes nothing."""
    # With no locale, as in a container, gdb would refuse every argument that is not ASCII.
    if gdb.parameter("host-charset") == "auto" and gdb.host_charset() == "ANSI_X3.4-1968":
        gdb.execute("set host-charset UTF-8")
    for name in MODULES:
        importlib.import_module(f".{name}", __name__).register()
