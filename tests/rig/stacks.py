"""Stacks of known shape on each architecture, from tests/unwind/shapes.c."""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gdbext._native import Unwinder
from gdbext.snapshot import writer

from . import ROOT
from .cache import cached, run

SOURCES = ROOT / "tests/unwind"
BIAS = 0x40000000
JIT_ADDRESS = 0x30000000
# The functions that each letter puts on the stack, outermost first. None is a signal trampoline.
SHAPES = {
    "p": ["plain"],
    "l": ["large"],
    "v": ["variable"],
    "r": ["realigned"],
    "k": ["keeps"],
    "c": ["clobbers"],
    "e": ["ends_in_call"],
    "s": ["signalled", "fault", None, "handler"],
    "w": ["with_info", "fault", None, "handler"],
    "o": ["on_other_stack", "fault", None, "handler"],
    "j": ["jitted", "generated"],
}


@dataclass(frozen=True)
class Target:
    arch: str
    triple: str = ""
    qemu: str = ""
    flags: tuple[str, ...] = ()

    def compile(self, source, *flags):
        compiler = f"{self.triple}-gcc" if self.triple else "gcc"
        command = [compiler, "-O2", "-D_GNU_SOURCE", SOURCES / source, *self.flags, *flags]
        made = cached("shapes", lambda to: run(*command, "-o", to / "program"), *command)
        return made / "program"

    def shapes(self, *flags):
        return self.compile("shapes.c", *flags)

    def generated(self):
        layout = f"-Wl,-N,-Ttext={JIT_ADDRESS:#x},-egenerated,--build-id=none"
        layout += ",--unresolved-symbols=ignore-all"  # ARM's personality routines.
        return self.compile(
            "generated.c", "-g", "-nostdlib", "-static", "-fomit-frame-pointer", layout
        )

    @contextmanager
    def stopped(self, *command, env=None):
        root = f"/usr/{self.triple}"
        emulator = [f"qemu-{self.qemu}", "-L", root, "-E", f"LD_LIBRARY_PATH={root}/lib"]
        with subprocess.Popen(
            ["timeout", "120", *(emulator if self.qemu else ()), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **(env or {})},
        ) as process:
            yield Stopped(self.arch, process, bool(self.qemu))


NATIVE = Target("x86-64")


class Stopped:
    """shapes.c at the end of its calls."""

    def __init__(self, arch, process, emulated):
        self.arch, self.process = arch, process
        pairs = (word.split("=") for word in process.stdout.readline().decode().split())
        self.registers = {name: int(value, 16) for name, value in pairs}
        assert self.registers, f"the program ended with {process.wait()}"
        self.maps = []
        while (line := os.fsdecode(process.stdout.readline()).strip()) != "end":
            span, mode, offset, _, _, *path = line.split(None, 5)
            start, end = (int(edge, 16) for edge in span.split("-"))
            # qemu-user 7.2 lists a module's header and its code as one map, and not executable.
            executable = "x" in mode or (emulated and "/" in line and not int(offset, 16))
            self.maps.append((start, end, int(offset, 16), executable, "".join(path) or None))

    def read(self, address, size):
        self.process.stdin.write(b"%x %x\n" % (address, size))
        self.process.stdin.flush()
        return self.process.stdout.read(size) if self.process.stdout.read(1) == b"y" else None

    def unwinder(self):
        unwinder = Unwinder(self.arch)
        unwinder.sync(self.maps)
        return unwinder

    def save(self, directory, **options):
        writer.save(str(directory), self.arch, self.maps, self.registers, self.read, **options)
        return Path(directory)


def map_module(unwinder, path):
    """Makes a module's code, moved up by BIAS, the only map. Returns that map."""
    load = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", path))
    offset, address, size = (int(field, 16) for field in load.groups())
    only = BIAS + address, BIAS + address + size, offset, True, str(path)
    unwinder.sync([only])
    return only


def random_order(seed, letters="plvrkcesw", length=24):
    """Each letter at least once. One signal is taken on another stack."""
    generator = random.Random(seed)
    order = [*letters, "o", *generator.choices(letters, k=length - len(letters) - 1)]
    generator.shuffle(order)
    return "".join(order)


def spelling(order):
    """The functions on the stack, innermost first, as far as main."""
    calls = [name for letter in order for name in ("next", *SHAPES[letter])]
    return ["stop", "next", *reversed(calls), "main"]


def spelt(frames):
    """The same, from the frames of `jitsrc unwind --json`."""
    methods = [frame["method"] for frame in frames[1:]] + [None]
    names = [None if m == "signal" else f["function"] for f, m in zip(frames, methods, strict=True)]
    return names[: names.index("main") + 1] if "main" in names else names


def jitsrc(*arguments):
    """Runs the `jitsrc` program of this checkout."""
    command = [sys.executable, "-m", "gdbext", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def unwind(directory, *options):
    done = jitsrc("unwind", "--json", *options, directory)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)
