"""Loads jitsrc into gdb: put `source /path/to/jitsrc.py` in .gdbinit."""


def _load_jitsrc(loader: str) -> None:
    # gdb runs this file in the user's own __main__, so everything stays inside this function.
    import importlib
    import importlib.util
    import os
    import sys

    if "jitsrc_gdb" not in sys.modules:
        package = os.path.join(os.path.dirname(os.path.realpath(loader)), "gdbext")
        spec = importlib.util.spec_from_file_location("jitsrc_gdb", f"{package}/__init__.py")
        assert spec and spec.loader
        sys.modules["jitsrc_gdb"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["jitsrc_gdb"])
    importlib.import_module("jitsrc_gdb.commands").register()


_load_jitsrc(__file__)
del _load_jitsrc
