"""Loads the C core, or says in one line why it cannot be used and how to get one that can."""

import shlex
import zlib
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

from . import UserError

PACKAGE = Path(__file__).resolve().parent
FILE = PACKAGE / "_native.abi3.so"
SOURCES = PACKAGE.parent / "native"
IN_CHECKOUT = PACKAGE.name == "gdbext"


class Unusable(UserError, ImportError):
    def __init__(self, cause: str, make: str = "") -> None:
        remedy = "reinstall jitsrc"
        if IN_CHECKOUT:
            remedy = f"run `make -C {shlex.quote(str(PACKAGE.parent))}{make}`"
        super().__init__(f"jitsrc's C extension {cause}; {remedy}.")


def fingerprint() -> str:
    """Names the C sources' contents. The build gives it to the extension as its soname."""
    checksum = 0
    for path in sorted(map(str, SOURCES.rglob("[!.]*.[ch]"))):
        with open(path, "rb") as source:
            checksum = zlib.crc32(source.read(), checksum)
    return f"jitsrc-{checksum:08x}"


def is_stale() -> bool:
    return IN_CHECKOUT and SOURCES.is_dir() and fingerprint().encode() not in FILE.read_bytes()


class CheckingLoader(ExtensionFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        """A stale one is never opened, since the process could not open it again once rebuilt."""
        if not FILE.exists():
            raise Unusable("is missing")
        if is_stale():
            raise Unusable("was built from other sources than these")
        try:
            return super().create_module(spec)
        except ImportError as error:
            raise Unusable(f"does not load ({error})", " clean all") from None
