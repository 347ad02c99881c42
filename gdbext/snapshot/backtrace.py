"""Unwinds a snapshot, and gives its frames as libunwindstack prints them."""

import bisect
import functools
from typing import NamedTuple

from .._native import Unwinder
from ..report.escape import printable
from .reader import Snapshot
from .registers import stack_pointer, word_size

# How far back from a return address its call is taken to start. MIPS has a delay slot.
_CALL_SIZE = {"x86-64": 1, "x86": 1, "aarch64": 4, "arm": 4, "mips64": 8, "mips64be": 8}
_WIDE_THUMB_CALL = 0xE000F000


class Place(NamedTuple):
    pc: int
    rel_pc: int
    module: str | None
    function: str | None
    offset: int  # Of `pc` in the function; 0 if that is not known.


class Frame(NamedTuple):
    place: Place
    sp: int
    method: str


class Backtrace(NamedTuple):
    arch: str
    frames: list[Frame]
    stop: str

    def to_json(self) -> dict[str, object]:
        frames = [
            {
                "pc": hex(place.pc),
                "function": place.function,
                "file": None,
                "line": None,
                "sp": hex(sp),
                "module": place.module,
                "method": method,
                "rel_pc": hex(place.rel_pc),
            }
            for place, sp, method in self.frames
        ]
        return {"frames": frames, "stop": self.stop}

    def to_text(self, methods: bool) -> str:
        """The lines of output.txt. A guess is marked as one even without `methods`."""
        lines = []
        for number, (place, _, method) in enumerate(self.frames):
            line = f"  #{number:02} pc {place.rel_pc:0{2 * word_size(self.arch)}x}  "
            line += place.module or "<unknown>"
            if place.function:
                line += f" ({place.function}{f'+{place.offset}' if place.offset > 0 else ''})"
            if method == "scan":
                line += "  [scan: a guess]"
            elif methods:
                line += f"  [{method}]"
            lines.append(f"{printable(line)}\n")
        return "".join(lines)


def unwind(snapshot: Snapshot, trace: list[str] | None = None) -> Backtrace:
    unwinder, read, arch = Unwinder(snapshot.arch), snapshot.memory.read, snapshot.arch
    unwinder.sync([(m.start, m.end, m.offset, m.executable, m.path) for m in snapshot.maps])
    for symfile in snapshot.symfiles:
        unwinder.add_symfile(symfile.start, symfile.end, symfile.path or "")

    def module_at(pc: int) -> str | None:
        after = bisect.bisect_right(snapshot.maps, pc, key=lambda found: found.start)
        choices = [*snapshot.maps[after - 1 : after], *snapshot.symfiles]
        return next((m.name for m in reversed(choices) if m.start <= pc < m.end), None)

    def call_size(pc: int) -> int:
        if arch != "arm" or not pc & 1:
            return _CALL_SIZE[arch]
        # Snapshots come with their code blanked but for these bits, so a decoder would go wrong.
        word = int.from_bytes(unwinder.read_code(read, pc - 5, 4) or b"", "little")
        return 4 if word & _WIDE_THUMB_CALL == _WIDE_THUMB_CALL else 2

    @functools.cache
    def place(pc: int, moved: bool, interrupted: bool) -> Place:
        printed = max(0, pc - call_size(pc)) if moved and unwinder.map_at(pc) else pc
        inside = pc if interrupted else printed
        _, relative, function, start = unwinder.place(read, inside)
        if pc in snapshot.names:
            function, start = snapshot.names[pc], printed
        offset = (printed & ~1 if arch == "arm" else printed) - start
        return Place(
            printed, max(0, relative - inside + printed), module_at(inside), function, offset
        )

    walked, stop = unwinder.walk(read, snapshot.registers, trace=trace)
    frames, sp = [], stack_pointer(arch)
    for number, (registers, method, interrupted) in enumerate(walked):
        is_trampoline = number + 1 < len(walked) and walked[number + 1][1] == "signal"
        found = place(registers["pc"], number > 0 and not is_trampoline, interrupted)
        frames.append(Frame(found, registers[sp], method))
    return Backtrace(arch, frames, stop)
