"""The gdb commands, one to a file.

These files are imported as gdb starts, so each imports the rest of jitsrc only when it runs.
"""

import importlib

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
    """Defines every command. Doing so again takes back a name that another script has taken."""
    for name in MODULES:
        importlib.import_module(f".{name}", __name__).register()
