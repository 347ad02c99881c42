"""Builds host.c around its shapes, and stops programs in them."""

import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from rig.debugger import live, replay
from rig.record import compile_program, record

HERE = Path(__file__).parent
BARE = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-stack-protector", "-fno-pic"]


def build_host(directory, *flags, compiler="gcc", host_flags=("-O2",)):
    """`flags` are for the shapes that the compiler makes."""
    shapes = directory / "compiled.o"
    command = [compiler, *BARE, *flags, "-c", HERE / "compiled.c", "-o", shapes]
    subprocess.run(command, check=True, timeout=60)
    sources = [HERE / "host.c", shapes, HERE / "x86_64.S" if compiler == "gcc" else "-static"]
    return compile_program(directory / "host", *sources, flags=host_flags, compiler=compiler)


def shape_names(host):
    text = (HERE / "compiled.c").read_text() + (HERE / "x86_64.S").read_text()
    names = re.findall(r"^(?:SHAPE\(|\tshape )(\w+)", text, re.M)
    contents = host.read_bytes()
    return [name for name in names if f"{name}\0".encode() in contents]


@contextmanager
def stopped(mode, directory, location, *command, then=None):
    """gdb at the first hit of `location`, "live" or under "rr". `then` runs after recording."""
    if mode == "rr":
        record(directory / "trace", *command)
        if then:
            then()
    with replay(directory / "trace") if mode == "rr" else live(*command) as gdb:
        gdb.run(f"tbreak {location}")
        gdb.run("continue" if mode == "rr" else "run")
        yield gdb


@contextmanager
def emulated(arch, location, program, *arguments):
    socket = program.with_name("stub")
    command = [f"qemu-{arch}", "-g", socket, program, *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as qemu:
        try:
            while not socket.exists() and qemu.poll() is None:
                time.sleep(0.02)
            with live(program, gdb="gdb-multiarch") as gdb:
                gdb.run(f"target remote {socket}")
                gdb.run(f"tbreak {location}")
                gdb.run("continue")
                yield gdb
        finally:
            qemu.kill()
