"""Where the functions and variables that feeds depend on are."""

import functools
import os

import gdb

from .. import unwinder
from . import target

HOOK, DESCRIPTOR = "__jit_debug_register_code", "__jit_debug_descriptor"


def _definitions(name: str) -> list[int]:
    # gdb would give just one, which may be the dynamic loader's private copy.
    return unwinder.synced().symbol_addresses(target.read, name)


@functools.cache
def in_libc(name: str) -> tuple[int, ...]:
    """Every definition of one of the C library's names."""
    return tuple(_definitions(name))


@functools.cache
def jit_interfaces() -> dict[int, int]:
    """The hook of each GDB JIT interface, with its descriptor."""
    # gdb can say no much sooner. Not by a command: one that fails while the target is running
    # makes gdb give the prompt back.
    try:
        gdb.parse_and_eval(f"&{DESCRIPTOR}")
    except gdb.error:
        # Rust, for one, cannot take the address of a symbol that has no debug information.
        language = gdb.current_language()  # type: ignore[attr-defined]
        if language in ("c", "c++", "asm", "minimal"):
            return {}
    descriptors = _definitions(DESCRIPTOR)
    # A module's data follows its code.
    return {
        hook: min(descriptors, key=lambda descriptor: (descriptor < hook, abs(descriptor - hook)))
        for hook in (_definitions(HOOK) if descriptors else ())
    }


def is_module(objfile: gdb.Objfile) -> bool:
    """It is not a JIT symfile, of which there may be a great many."""
    return not (objfile.filename or "").startswith(("<in-memory", "<< JIT"))


def is_program(objfile: gdb.Objfile) -> bool:
    return bool(objfile.progspace and objfile.filename == objfile.progspace.filename)


def _forget(_: object) -> None:
    in_libc.cache_clear()
    jit_interfaces.cache_clear()


def _on_module(event: gdb.NewObjFileEvent) -> None:
    objfile = event.new_objfile
    if not is_module(objfile):
        return
    jit_interfaces.cache_clear()
    # rr renames the files that it copies into a trace, but keeps the old name at the end.
    name = os.path.basename(objfile.filename or "")
    is_libc = any(part in name for part in ("libc.", "libc-", "libpthread", "ld-musl"))
    if is_libc or is_program(objfile) or "system-supplied" in name:
        in_libc.cache_clear()


gdb.events.new_objfile.connect(_on_module)
gdb.events.exited.connect(_forget)
gdb.events.connection_removed.connect(_forget)
