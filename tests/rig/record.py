"""Chooses an rr, compiles test programs and records them."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT, debian
from .cache import cached, run

SOFTTICKS = ROOT / "tests/softticks"
PRELOADED = SOFTTICKS / "softticks.c", SOFTTICKS / "no_xml.c"
# Softticks must count on replay what it counted when recording, so the trace says which it was.
BUFFERED = "SOFTTICKS_BUFFERED"


def _unpack_rr(directory):
    # Debian 12's rr 5.6 predates [vvar_vclock] (Linux 6.13), so take Debian 13's and its libraries.
    libraries = [
        "libc6",
        "libstdc++6",
        "libgcc-s1",
        "libcapnp-1.1.0",
        "libbrotli1",
        "libzstd1",
        "zlib1g",
    ]
    debian.unpack(directory, "trixie", "rr", *libraries)


def _build_softticks(directory):
    (directory / "root").symlink_to(cached("rr", _unpack_rr, "trixie"))
    (directory / "bin").mkdir()
    shutil.copy(SOFTTICKS / "rr", directory / "bin")
    flags = "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"
    for source in PRELOADED:
        run("cc", *flags, source, "-o", directory / f"{source.stem}.so")


def _failure(candidate):
    """Why `candidate` cannot record and replay here, or None if it can."""
    with TemporaryDirectory() as scratch:
        try:
            run(candidate, "record", "-o", f"{scratch}/trace", "true", timeout=60)
            run(candidate, "replay", "-a", f"{scratch}/trace", timeout=60)
        except (OSError, RuntimeError, subprocess.TimeoutExpired) as error:
            return str(error)
    return None


def softticks():
    return str(cached("softticks", _build_softticks, SOFTTICKS / "rr", *PRELOADED) / "bin/rr")


@functools.cache
def _default_rr():
    system = shutil.which("rr")
    return system if system and not _failure(system) else softticks()


def rr():
    """$RR, else the system's rr where it works, else rr with softticks."""
    return os.environ.get("RR") or _default_rr()


def compile_program(output, *sources, flags=("-O2",), compiler=None):
    """Softticks counts reads of the stack canary, so every function is given one."""
    compiler = compiler or ("g++" if any(Path(s).suffix == ".cc" for s in sources) else "gcc")
    command = [compiler, "-g", "-fstack-protector-all", "-pthread", *sources, *flags, "-o", output]
    subprocess.run(command, check=True, timeout=300)
    return output


def record(trace, *command, env=None, timeout=120, buffered=False, rr_options=()):
    """Records into the new directory `trace`. The program may fail; returns how it ended.

    `buffered` turns on rr's system-call buffering, which users have by default.
    """
    env = {**os.environ, **({BUFFERED: "1"} if buffered else {}), **(env or {})}
    done = subprocess.run(
        [rr(), "record", *([] if BUFFERED in env else ["-n"]), *rr_options, "-o", trace, *command],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if BUFFERED in env:
        Path(trace, BUFFERED).touch()
    return done


def replay_environment(trace):
    """The variables that `rr replay` needs for this trace."""
    return {BUFFERED: "1"} if Path(trace, BUFFERED).exists() else {}


def replays(trace):
    """Whether rr can replay the whole recording."""
    env = {**os.environ, **replay_environment(trace)}
    done = subprocess.run([rr(), "replay", "-a", trace], env=env, capture_output=True, timeout=120)
    return b"[FATAL" not in done.stderr


if __name__ == "__main__":
    if why := _failure(rr()):
        raise SystemExit(
            f"{why}\nrr cannot record here. It needs ptrace and perf events: try "
            "`sudo sysctl kernel.perf_event_paranoid=1`, or name a working rr in $RR."
        )
    print(f"Recording with {rr()}")
