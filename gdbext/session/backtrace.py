"""The selected thread's stack, from the native unwinder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import gdb

from .. import UserError
from .._native import Search
from ..report.escape import readable
from ..snapshot.registers import stack_pointer
from . import functions, unwinder
from .charset import for_files, typed_path
from .feeds import target

ALL_FRAMES = 1 << 20


@contextmanager
def _history(progress: bool) -> Iterator[Search]:
    """The recording, to be moved at will. Afterwards it is where it was."""
    from .search import session

    current = session.current()
    with current.driving(progress) as start:
        try:
            yield current.search
        finally:
            current.search.go(start.moment)
            current.tidy()


def backtrace(
    limit: int | None, exact: bool, trace: bool, save: str | None, progress: bool
) -> dict[str, Any]:
    """The result of `jitbt`, in the form of its JSON."""
    space = unwinder.space()
    thread = gdb.selected_thread()
    if not thread or thread.is_running():
        raise UserError("The selected thread is not stopped; use `interrupt` first.")
    registers = unwinder.registers(gdb.newest_frame().read_register)
    unwinder.invalidate()
    native = unwinder.synced()
    rules: list[str] = []
    with _history(progress) if exact else nullcontext() as history:
        frames, stop = native.walk(
            target.read,
            registers,
            limit=limit or ALL_FRAMES,
            trace=rules if trace else None,
            history=history,
        )

    warnings: list[str] = []
    places: dict[int, dict[str, Any]] = {}
    described = []
    for values, method, interrupted in frames:
        pc = values["pc"] & ~(space.arch == "arm")
        address = max(0, pc - (not interrupted))
        if address not in places:
            places[address] = _place(address, warnings)
        sp = values.get(stack_pointer(space.arch))
        described.append({"pc": hex(pc), **places[address], "sp": sp and hex(sp), "method": method})
    result: dict[str, Any] = {"frames": described, "stop": stop, "warnings": warnings}
    if trace:
        result["trace"] = rules
    if save:
        from ..snapshot import writer

        directory = typed_path(save)
        result["saved"] = readable(directory)
        names = {
            int(frame["pc"], 16): frame["function"]
            for frame in described
            if frame["function"] and not frame["file"] and not _is_file(frame["module"])
        }
        maps = unwinder.native_maps(space.mappings)
        writer.save(directory, space.arch, maps, registers, target.read, names)
    return result


def _is_file(module: str | None) -> bool:
    return module is not None and os.path.isfile(for_files(module))


def _source(address: int) -> tuple[str | None, str | None, int | None]:
    """The function, file and line by gdb's debug information. Inlined code is its call's line."""
    position = gdb.find_pc_line(address)
    symtab, line, name = position.symtab, position.line, None
    block, inlined = gdb.block_for_pc(address), None
    while block:
        if block.function:
            if inlined:
                symtab, line = inlined.symtab, inlined.line
            name, inlined = block.function.print_name, block.function
        block = block.superblock
    return name, symtab.filename if symtab else None, line or None


def _place(address: int, warnings: list[str]) -> dict[str, Any]:
    module, _, symbol, _ = unwinder.synced().place(target.read, address)
    name, file, line = _source(address)
    if not name and not symbol and not warnings:
        try:
            generated = functions.at(address)
            name = generated.name if generated else None
        except (UserError, OSError) as error:
            warnings.append(f"No names for JIT functions: {error}")
    if not name and not symbol:  # A symbol with no size, or in a separate debug file.
        labelled = re.search(r" <(.*?)(\+\d+)?>$", gdb.format_address(address))
        name = labelled[1] if labelled else None
    module = module and readable(module)
    return {"function": name or symbol, "file": file, "line": line, "module": module}
