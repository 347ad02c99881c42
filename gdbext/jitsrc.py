"""The file that gdb sources. It loads the package around it, whichever Python installed that."""


def _load_jitsrc() -> None:
    # gdb runs this file in the user's own __main__, so everything stays inside this function.
    import importlib
    import importlib.util
    import os
    import sys

    # Not __file__: when another Python script sources this one, gdb 13 leaves that script's there.
    package = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    if sys.hexversion < 0x030A0000:
        print("jitsrc is not loaded: it needs a gdb with Python 3.10 or later.", file=sys.stderr)
        return
    if "jitsrc_gdb" not in sys.modules:
        spec = importlib.util.spec_from_file_location("jitsrc_gdb", f"{package}/__init__.py")
        assert spec and spec.loader
        sys.modules["jitsrc_gdb"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["jitsrc_gdb"])
    loaded = os.path.realpath(sys.modules["jitsrc_gdb"].__path__[0])
    if loaded != package:
        print(f"jitsrc is already loaded from {loaded!a}, and stays so.", file=sys.stderr)
    importlib.import_module("jitsrc_gdb.commands").register()


_load_jitsrc()
del _load_jitsrc
