"""Unwinds for gdb the frames that it has no unwind data for.

gdb asks about every frame at every stop, its own included, and asks here before it looks at its own
tables. So declining has to be quick, and nothing here may touch a frame but the pending one.
"""

from typing import NamedTuple

import gdb

from .. import UserError
from . import mappings, unwinder
from .feeds import target

# The architectures whose code can be analysed, with gdb's own names for the pc and sp.
_PC_AND_SP = {"x86-64": ("rip", "rsp"), "x86": ("eip", "esp"), "aarch64": ("pc", "sp")}


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Seen(NamedTuple):
    level: int
    pc: int
    sp: int


_previous = Seen(0, 0, 0)
_busy = False
_guesses: set[tuple[int, int]] = set()


def is_guess(frame: gdb.Frame) -> bool:
    """Whether a frame was found by scanning the stack."""
    return bool(_guesses) and (frame.pc(), int(frame.read_register("sp"))) in _guesses


def unwind(pending: gdb.PendingFrame) -> gdb.UnwindInfo | None:
    global _busy
    if _busy:
        return None
    _busy = True
    try:
        return _unwind(pending)
    except (gdb.error, UserError, OSError):
        return None
    finally:
        _busy = False


def _unwind(pending: gdb.PendingFrame) -> gdb.UnwindInfo | None:
    global _previous
    space = unwinder.space()
    if space.arch not in _PC_AND_SP:
        return None
    pc_name, sp_name = _PC_AND_SP[space.arch]
    pc_value, sp_value = pending.read_register(pc_name), pending.read_register(sp_name)
    callee, _previous = _previous, Seen(pending.level(), int(pc_value), int(sp_value))
    level, pc, _ = _previous
    if level <= callee.level:
        unwinder.note_movement()
        _guesses.clear()
    if space.modules_stale and space.is_local:
        space.sync()
    address = pc - (level > 0)
    if address < 0 or _gdb_has_rules(space, address):
        return None

    # Stepping and conditions stop the target often and briefly, and seldom change its maps.
    mapped = space.native.map_at(address)
    if space.resumed or not (mapped and mapped[3]):
        space.sync_within_frame(address)
    interrupted = level == 0 or callee.level != level - 1 or _is_signal_return(space, callee)
    registers = unwinder.registers(
        lambda name: pending.read_register(pc_name if name == "pc" else name)
    )
    found = _caller(space, registers, interrupted)
    if space.moved and space.is_local and not (found and found[1] in ("analysis", "cfi")):
        space.sync()
        found = _caller(space, registers, interrupted)
    if not found:
        return None

    caller, method = found
    if method == "scan":
        _guesses.add((caller["pc"], caller[sp_name]))
    return_address = gdb.Value(caller.pop("pc")).cast(pc_value.type)
    # The function's start may be unknown, but its return address is as constant while it lives.
    info = pending.create_unwind_info(
        FrameId(gdb.Value(caller[sp_name]).cast(sp_value.type), return_address)
    )
    info.add_saved_register(pc_name, return_address)
    for name, value in caller.items():
        info.add_saved_register(name, gdb.Value(value).cast(sp_value.type))
    return info


def _gdb_has_rules(space: unwinder.Space, address: int) -> bool:
    function = space.native.function(target.read, address)
    return function is not None and function[2] != "registered"


def _is_signal_return(space: unwinder.Space, frame: Seen) -> bool:
    registers = {"pc": frame.pc, _PC_AND_SP[space.arch][1]: frame.sp}
    frames, _ = space.native.walk(
        target.read, registers, interrupted=frame.level == 0, limit=2, tables_only=True
    )
    return len(frames) == 2 and frames[1][2]


def _caller(
    space: unwinder.Space, registers: dict[str, int], interrupted: bool
) -> tuple[dict[str, int], str] | None:
    """The caller's registers and how they were found, or None to leave the frame to gdb."""
    address = registers["pc"] - (not interrupted)
    mapping = mappings.at(space.mappings, address)
    if not mapping or not mapping.executable or _gdb_has_rules(space, address):
        return None
    # V8's builtins lie in the executable with no CFI. Other code like that is gdb's to handle, as
    # is code whose CFI is in a separate debug file.
    compiled = space.is_module(mapping.path)
    if compiled:
        source = gdb.find_pc_line(address).symtab
        if (source and source.objfile.owner) or not space.has_generated_code():
            return None
    frames, _ = space.native.walk(
        target.read, registers, interrupted=interrupted, limit=2, scan=not compiled
    )
    if len(frames) < 2:
        return None
    caller, method, by_signal = frames[1]
    return None if by_signal or (compiled and method == "scan") else (caller, method)
