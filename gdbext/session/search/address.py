"""What a user means by an address, and the instructions there."""

import re
from typing import NamedTuple

import gdb

from ... import UserError
from ..feeds import target

# A line of disassembly: `=> 0x7f12 <name+3>:  mov ...`
PASTED = re.compile(r"(?:=>)?\s*(0[xX][0-9a-fA-F]+)\s*(?:<.*>)?\s*(?::(?:\s.*)?)?")
LONGEST_CALL = 8
SCALARS = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT)


class Instruction(NamedTuple):
    address: int
    size: int
    text: str


def evaluate(expression: str) -> int:
    if pasted := PASTED.fullmatch(expression):
        return int(pasted[1], 16)
    try:
        # `*ADDRESS`, as `break` takes it; but `*pointer_to_code` is what it says.
        if expression.startswith("*"):
            operand = gdb.parse_and_eval(expression[1:])
            kind = operand.type.strip_typedefs()
            if kind.code != gdb.TYPE_CODE_PTR or kind.target().strip_typedefs().code != kind.code:
                expression = expression[1:]
        value = gdb.parse_and_eval(expression)
        kind = value.type.strip_typedefs()
        if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
            kind = value.type.strip_typedefs()
        # `code[3]` is too small to be an address, so it means that byte.
        if value.address is not None and (kind.code not in SCALARS or kind.sizeof < 4):
            value = value.address
        return int(value) % (1 << 8 * target.word_size())
    except gdb.error as error:
        cause = str(error).rstrip(".")
        raise UserError(f"{cause}; give an address, such as 0x7f3a2c401005 or $pc+3.") from None


def require_mapped(address: int) -> None:
    if target.read(address, 1) is None:
        raise UserError(f"{address:#x} is not mapped now; see `info proc mappings`.")


def instruction(address: int) -> Instruction:
    require_mapped(address)
    try:
        (decoded,) = gdb.selected_inferior().architecture().disassemble(address)
    except gdb.MemoryError:
        return Instruction(address, 1, "(bad)")
    return Instruction(address, int(decoded["length"]), " ".join(str(decoded["asm"]).split()))


def selected() -> int:
    """The selected frame's instruction: in an outer frame, the call."""
    frame = gdb.selected_frame()
    inner = frame.newer()
    while inner and inner.type() == gdb.INLINE_FRAME:
        inner = inner.newer()
    pc = frame.pc()
    if not inner or inner.type() in (gdb.SIGTRAMP_FRAME, gdb.DUMMY_FRAME):
        return pc
    return _call_before(pc)


def _call_before(pc: int) -> int:
    """Where the bytes before `pc` read as a call in several ways, the instructions that lead up
    to them decide: decoding from an earlier byte soon falls into step."""
    if gdb.selected_inferior().architecture().name().startswith("aarch64"):
        return pc - 4
    votes: dict[int, int] = {}
    for start in range(pc - 64, pc - 1):
        if target.read(start, 1) is None:
            continue
        last = gdb.selected_inferior().architecture().disassemble(start, pc - 1)[-1]
        address = int(last["addr"])
        if address + int(last["length"]) == pc and "call" in str(last["asm"]):
            votes[address] = votes.get(address, 0) + 1
    if not votes:
        raise UserError(f"No call ends at {pc:#x}; give the instruction's address.")
    return max(votes, key=lambda address: votes[address])
