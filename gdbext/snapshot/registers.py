"""The register names of regs.txt, and the architecture that they imply."""

from collections.abc import Iterable

from .._native import Unwinder

# Other spellings of gdb's names. The first of each pair is the one that libunwindstack writes.
_SPELLINGS = {
    "x86-64": {"rip": "pc", "sp": "rsp"},
    "x86": {"eip": "pc", "sp": "esp"},
    "aarch64": {"lr": "x30", "fp": "x29"},
    "arm": {"ip": "r12", "fp": "r11", "r13": "sp", "r14": "lr", "r15": "pc"},
    "mips64": {"fp": "s8"},
}
_WRITTEN = {"rip", "eip", "lr", "ip"}
_STATUS = {"pst": "aarch64"}
_RISCV_ONLY = {"tp", "s9", "s10", "s11", "vlenb"}
# By the first bytes of the identification, and e_machine.
_MACHINES = {
    (b"\2\1", b"\x3e\0"): "x86-64",
    (b"\1\1", b"\x03\0"): "x86",
    (b"\2\1", b"\xb7\0"): "aarch64",
    (b"\1\1", b"\x28\0"): "arm",
    (b"\2\1", b"\x08\0"): "mips64",
    (b"\2\2", b"\0\x08"): "mips64be",
}


def _spellings(arch: str) -> dict[str, str]:
    return _SPELLINGS[arch.removesuffix("be")]


def stack_pointer(arch: str) -> str:
    return _spellings(arch).get("sp", "sp")


def word_size(arch: str) -> int:
    return 4 if arch in ("x86", "arm") else 8


def to_gdb(arch: str, registers: dict[str, int]) -> dict[str, int]:
    """The pc and the general registers, by gdb's names."""
    known = {"pc", *Unwinder(arch).register_names()}
    renamed = {_spellings(arch).get(name, name): value for name, value in registers.items()}
    return {name: value for name, value in renamed.items() if name in known}


def from_gdb(arch: str, registers: dict[str, int]) -> dict[str, int]:
    names = {gdb: name for name, gdb in _spellings(arch).items() if name in _WRITTEN}
    return {names.get(name, name): value for name, value in registers.items()}


def architecture(registers: dict[str, int], headers: Iterable[bytes]) -> str | None:
    """The one that knows most of the names. The modules' ELF headers, then the width of the
    values, break a tie, as when there is only a pc and an sp."""
    if _RISCV_ONLY & registers.keys():
        return None
    wide = any(value >> 32 for value in registers.values())
    scores = {
        arch: len(to_gdb(arch, registers)) + sum(_STATUS.get(name) == arch for name in registers)
        for arch in ("arm", "aarch64", "mips64", "mips64be", "x86-64", "x86")
    }
    best = [arch for arch, score in scores.items() if score == max(scores.values())]
    for header in headers if len(best) > 1 else ():
        if header.startswith(b"\x7fELF") and _MACHINES.get((header[4:6], header[18:20])) in best:
            return _MACHINES[header[4:6], header[18:20]]
    return next((arch for arch in best if not wide or word_size(arch) == 8), best[0])
