"""Starts programs in a gdb that can record them with `record full`: here, or under qemu-user."""

import shlex
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from .cache import conda
from .debugger import live

# gdb cannot record most of AVX, nor the xsavec with which the loader binds a function lazily.
WITHOUT = "AVX AVX2 AVX512F AVX512VL AVX512BW AVX_Fast_Unaligned_Load BMI2"
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=" + ",".join(f"-{name}" for name in WITHOUT.split()),
    "LD_BIND_NOW": "1",
}
SYSROOT = "/usr/aarch64-linux-gnu"


@dataclass(frozen=True)
class Machine:
    compiler: str
    cpu: str | None = None  # For qemu-user.
    gdb: str | None = None  # From packages/conda.txt.


MACHINES = {
    "x86-64": Machine("gcc"),
    "x86-64-gdb-16": Machine("gcc", gdb="gdb-16"),
    "x86-64-gdb-newest": Machine("gcc", gdb="gdb-newest"),
    "x86": Machine("i686-linux-gnu-gcc"),
    "aarch64": Machine("aarch64-linux-gnu-gcc", "cortex-a57"),
    "aarch64-lse": Machine("aarch64-linux-gnu-gcc", "neoverse-n1"),
}


@contextmanager
def _emulated(machine, output, command):
    socket = output.with_suffix(".socket")
    socket.unlink(missing_ok=True)
    emulator = ["qemu-aarch64", "-cpu", machine.cpu, "-L", SYSROOT, "-g", socket]
    with output.open("w") as file, subprocess.Popen([*emulator, *command], stdout=file) as qemu:
        try:
            with live(command[0], gdb="gdb-multiarch") as gdb:
                while not socket.exists() and qemu.poll() is None:
                    time.sleep(0.01)
                gdb.run(f"set sysroot {SYSROOT}")
                gdb.run(f"target remote {socket}")
                yield gdb
        finally:
            qemu.kill()


@contextmanager
def _native(machine, output, command):
    with live(
        command[0], gdb=machine.gdb and conda(machine.gdb) / "bin/gdb", env=ENVIRONMENT
    ) as gdb:
        gdb.run(f"starti {shlex.join(command[1:])} > {output}")
        yield gdb


@contextmanager
def started(machine, output, *command):
    """gdb at the program's first instruction. Addresses are the same in every run."""
    with (_emulated if machine.cpu else _native)(machine, output, command) as gdb:
        gdb.run("set record full insn-number-max unlimited")
        yield gdb
