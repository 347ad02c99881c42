"""jitsrc: traces JIT-compiled code back to its emitter. Installed as jitsrc_gdb."""

import sys
from importlib.machinery import ModuleSpec

__version__ = "0.1.0"


class UserError(Exception):
    """Misuse or bad input. The message is one line that names the cause and the remedy."""


class _NativeFinder:
    """Sends every import of `_native`, and no other, through the checks in extension.py."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != f"{__name__}._native":
            return None
        from .extension import FILE, CheckingLoader

        return ModuleSpec(name, CheckingLoader(name, str(FILE)), origin=str(FILE))


sys.meta_path.insert(0, _NativeFinder())
