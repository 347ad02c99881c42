"""Compiles test programs and records them."""

import os
import subprocess
from pathlib import Path


def rr():
    return os.environ["RR"]


def compile_program(output, *sources, flags=("-O2",), compiler=None):
    """Softticks counts reads of the stack canary, so every function is given one."""
    compiler = compiler or ("g++" if any(Path(s).suffix == ".cc" for s in sources) else "gcc")
    command = [compiler, "-g", "-fstack-protector-all", "-pthread", *sources, *flags, "-o", output]
    subprocess.run(command, check=True, timeout=300)
    return output


def record(trace, *command, env=None, timeout=120):
    """Records into the new directory `trace`. The program may fail; returns how it ended."""
    return subprocess.run(
        [rr(), "record", "-o", trace, *command],
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
