"""Loads jitsrc into gdb from a checkout: put `source /path/to/jitsrc.py` in .gdbinit."""


def _load_jitsrc() -> None:
    import os
    import sys

    checkout = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    with open(os.path.join(checkout, "gdbext", "jitsrc.py"), "rb") as loader:
        exec(compile(loader.read(), loader.name, "exec"), {})


_load_jitsrc()
del _load_jitsrc
