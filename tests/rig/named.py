"""Runs the small JIT of tests/programs/named, live or recorded, and collects its stops."""

import contextlib
import os
import re
import shlex
import subprocess
import time

from . import PROGRAMS
from .cache import cached
from .debugger import live, replay
from .record import compile_program, record

SLOT_SIZE = 64


def program(compiler="gcc", *flags):
    sources = sorted((PROGRAMS / "named").glob("*.c"))

    def build(directory):
        options = ("-O2", "-D_GNU_SOURCE", *flags)
        compile_program(directory / "named", *sources, flags=options, compiler=compiler)

    return cached("named", build, compiler, flags, *sources, PROGRAMS / "named/named.h") / "named"


def results(output):
    return re.findall(r"^result .*", output, re.MULTILINE)


def results_alone(directory, line):
    """What the program prints with no debugger."""
    done = subprocess.run(
        [program(), *shlex.split(line)],
        env={"NAMED_DIRECTORY": directory},
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )
    return results(done.stdout)


@contextlib.contextmanager
def session(mode, directory, line, binary=None, env=None):
    """gdb at main. `mode` is live, replay or buffered; a replay's files are deleted first."""
    env = {"NAMED_DIRECTORY": str(directory), **(env or {})}
    command = [binary or program(), *shlex.split(line)]
    if mode == "live":
        debugger = live(*command, env=env)
    else:
        done = record(directory / "trace", *command, env=env, buffered=mode == "buffered")
        assert done.returncode == 0, done.stderr
        for path in [*directory.glob("*.map"), *directory.glob("*.dump")]:
            path.unlink()
        debugger = replay(directory / "trace")
    with debugger as gdb:
        gdb.run("tbreak main")
        gdb.run("run" if mode == "live" else "continue")
        yield gdb


@contextlib.contextmanager
def emulated(arch, triple, directory, line):
    """gdb at main under qemu-user. What the program prints goes to the file `output`."""
    binary, socket = program(f"{triple}-gcc"), directory / "stub"
    root = f"/usr/{triple}"
    options = ["-L", root, "-E", "LD_LIBRARY_PATH=/lib", "-g", socket]
    with (
        open(directory / "output", "w") as output,
        subprocess.Popen(
            [f"qemu-{arch}", *options, binary, *shlex.split(line)],
            env={**os.environ, "NAMED_DIRECTORY": str(directory)},
            stdout=output,
        ) as qemu,
    ):
        try:
            while not socket.exists() and qemu.poll() is None:
                time.sleep(0.02)
            with live(binary, gdb="gdb-multiarch") as gdb:
                for command in f"set sysroot {root}", f"target remote {socket}", "tbreak main":
                    gdb.run(command)
                gdb.run("continue")
                yield gdb
            qemu.wait(30)
        finally:
            qemu.kill()


def where(gdb):
    """(slot, number of the call), which is known only at the very start of a slot."""
    slot, offset = divmod(gdb.integer("(char *) $pc - (char *) slots"), SLOT_SIZE)
    assert offset == 0
    return slot, gdb.integer("calls")


def stops(gdb, command="continue"):
    """Goes on while it stops in JIT functions. Gives each (name, slot, call), and the output."""
    found, output = [], ""
    while True:
        printed = gdb.run(command)
        output += printed
        stop = re.search(r"reakpoint \d+, 0x\w+ in (.*)", printed)
        if not stop:
            return found, output
        found.append((stop[1], *where(gdb)))
