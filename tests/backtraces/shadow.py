"""Runs inside gdb: steps an instruction at a time, keeps its own call stack from the calls and
returns that it sees, and compares gdb's frames with that."""

import functools
import json
import re
from collections import Counter

import gdb

VISITS_CHECKED = 3
CALLEE_SAVED = {
    "i386:x86-64": ["rbx", "rbp", "r12", "r13", "r14", "r15"],
    "i386": ["ebx", "ebp", "esi", "edi"],
    "aarch64": [f"x{number}" for number in range(19, 30)],
}


def quietly(command):
    return gdb.execute(command, to_string=True)


def register(frame, name):
    value = frame.read_register(name)
    return None if value.is_optimized_out else int(value) % (1 << 8 * value.type.sizeof)


def frames():
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield frame
        frame = frame.older()


def place(frame):
    return frame.pc(), register(frame, "sp")


def is_generated(pc):
    """Generated code is the only kind that no file's sections hold."""
    return quietly(f"info symbol {pc}").startswith("No symbol") and not gdb.solib_name(pc)


class Shadow:
    """Make it in compiled code, where gdb's own frames are right."""

    def __init__(self):
        quietly("set suppress-cli-notifications on")
        quietly("disable unwinder global jitsrc")
        self.names = CALLEE_SAVED[gdb.newest_frame().architecture().name()]
        self.calls = [(*place(frame), {}) for frame in frames()][:0:-1]
        self.reaches_main = [frame.name() for frame in frames()][-1] == "main"
        quietly("enable unwinder global jitsrc")
        self.faults, self.checked, self.finished = [], Counter(), set()
        self.known = self.unknown = 0
        if not gdb.breakpoints():  # It catches a `finish` that runs away.
            gdb.Breakpoint("exit")

    def step(self):
        frame = gdb.newest_frame()
        pc, sp = place(frame)
        instruction = frame.architecture().disassemble(pc)[0]
        after = pc + instruction["length"]
        saved = {name: register(frame, name) for name in self.names}
        quietly("stepi")
        now, now_sp = place(gdb.newest_frame())
        if re.match(r"(call|blr?\s|blra)", instruction["asm"]) and now != after:
            if is_generated(now) or is_generated(pc) or not self.checked:
                self.calls.append((after, sp, saved))
            else:  # Compiled code calling more of itself is of no interest.
                gdb.Breakpoint(f"*{after}", internal=True, temporary=True)
                quietly("continue")
        elif self.calls and now == self.calls[-1][0] and now_sp >= self.calls[-1][1]:
            self.calls.pop()

    def step_until(self, done):
        while not done(gdb.newest_frame()):
            self.step()

    def fault(self, what):
        self.faults.append(f"{quietly('x/i $pc').strip()}: {what}")

    def check_frames(self):
        found, wanted = list(frames())[1:], self.calls[::-1]
        if [place(frame) for frame in found] != [call[:2] for call in wanted]:
            self.fault(f"{quietly('bt')} is not {[hex(call[0]) for call in wanted]}")
            return
        for frame, (_, _, saved) in zip(found, wanted, strict=True):
            for name, value in saved.items():
                shown = register(frame, name)
                self.unknown += shown is None
                self.known += shown is not None
                if shown not in (None, value):
                    self.fault(f"{name} is {shown:#x} in frame {frame.level()}, not {value:#x}")

    def check_history(self):
        start = place(gdb.newest_frame()), quietly("when-ticks")
        result = json.loads(quietly("jitbt -exact -json"))
        assert (place(gdb.newest_frame()), quietly("when-ticks")) == start
        found = [(int(frame["pc"], 16), int(frame["sp"], 16)) for frame in result["frames"]]
        if found[1 : len(self.calls) + 1] != [call[:2] for call in self.calls[::-1]]:
            self.fault(f"{result} is not {[hex(call[0]) for call in self.calls[::-1]]}")
        if {frame["method"] for frame in result["frames"]} != {"context", "cfi", "history"}:
            self.fault(f"{result} is not from history")

    def check_finish(self):
        start = place(gdb.newest_frame())
        if gdb.selected_inferior().connection.type == "native":
            go_back = Memento().restore
        else:
            number = re.search(r"Checkpoint (\d+)", quietly("checkpoint"))[1]

            def go_back():
                quietly(f"restart {number}")
                quietly(f"delete checkpoint {number}")

        quietly("finish")
        pc, sp = place(gdb.newest_frame())
        arrived = pc == self.calls[-1][0] and sp >= self.calls[-1][1]
        go_back()
        assert place(gdb.newest_frame()) == start
        if not arrived:
            self.fault(f"finish stopped at {pc:#x}, not {self.calls[-1][0]:#x}")

    def check(self, steps, finish_every=0, once=False, exact_every=0):
        """Checks at each step where generated code is on the stack. Prints a line of JSON.
        With `once`, it ends when generated code has returned."""
        depth = len(self.calls)
        for _ in range(steps):
            if len(self.calls) < depth + bool(once and self.checked):
                break
            pc = gdb.newest_frame().pc()
            if is_generated(pc):
                self.checked[pc] += 1
                if self.checked[pc] <= VISITS_CHECKED:
                    self.check_frames()
                if self.checked[pc] == 1 and finish_every and not len(self.checked) % finish_every:
                    self.check_finish()
                    self.finished.add(pc)
                if self.checked[pc] == 1 and exact_every and not len(self.checked) % exact_every:
                    self.check_history()
            elif any(is_generated(call[0]) for call in self.calls[depth:]):
                self.check_frames()
            self.step()
        report = {name: len(getattr(self, name)) for name in ("checked", "finished")}
        report |= {name: getattr(self, name) for name in ("known", "unknown", "reaches_main")}
        print("\n" + json.dumps(report | {"faults": self.faults[:3]}))


@functools.cache
def follows_a_call(pc):
    disassemble = gdb.newest_frame().architecture().disassemble
    try:
        before = {size: disassemble(pc - size)[0] for size in range(2, 9)}
    except (gdb.MemoryError, OverflowError):
        return True  # So that it counts as a fault.
    return any(i["asm"].startswith("call") and i["length"] == size for size, i in before.items())


def return_addresses():
    """Not those that HotSpot's interpreter pushes by hand: no step would account for them."""
    return list(filter(follows_a_call, [frame.pc() for frame in frames()][1:]))


def follow(steps, outermost):
    """For a stock engine, entered too long ago for a Shadow. From each instruction to the next, the
    return addresses must change as a call stack's do, and always lead to `outermost`."""
    quietly("set suppress-cli-notifications on")
    while not is_generated(gdb.newest_frame().pc()):
        quietly("finish")
    faults, generated, expected = [], set(), return_addresses()
    for _ in range(steps):
        frame = gdb.newest_frame()
        pc, trace = frame.pc(), quietly("bt")
        if is_generated(pc):
            generated.add(pc)
        found = return_addresses()
        if found != expected or outermost not in trace or "[guess]" in trace:
            faults.append(f"{quietly('x/i $pc')}{trace} is not {[hex(a) for a in expected]}")
        instruction = frame.architecture().disassemble(pc)[0]
        quietly("stepi")
        if instruction["asm"].startswith("call"):
            expected = [pc + instruction["length"], *found]
        else:
            expected = found[gdb.newest_frame().pc() == found[0] :]
    print("\n" + json.dumps({"checked": len(generated), "faults": faults}))


class Memento:
    """A live process's registers and writable memory, to be put back."""

    def __init__(self):
        inferior, frame = gdb.selected_inferior(), gdb.newest_frame()
        names = [r.name for r in frame.architecture().registers("general")]
        names = [name for name in names if re.fullmatch(r"[re]\w\w?|eflags", name)]
        names += [f"xmm{number}.v2_int64[{half}]" for number in range(8) for half in (0, 1)]
        self.registers = {name: int(gdb.parse_and_eval(f"${name}")) for name in names}
        with open(f"/proc/{inferior.pid}/maps") as maps:
            spans = re.findall(r"^(\w+)-(\w+) (?:rw.p|r-xp 0+ 00:00 0 *$)", maps.read(), re.M)
        spans = [(int(start, 16), int(end, 16)) for start, end in spans]
        self.memory = [(a, bytes(inferior.read_memory(a, b - a))) for a, b in spans]

    def restore(self):
        inferior = gdb.selected_inferior()
        for start, contents in self.memory:
            if bytes(inferior.read_memory(start, len(contents))) != contents:
                inferior.write_memory(start, contents)
        for name, value in self.registers.items():
            gdb.newest_frame().select()
            if int(gdb.parse_and_eval(f"${name}")) != value:
                gdb.parse_and_eval(f"${name} = {value}")
