"""Things that are slow to make, made once in CACHE however many tests ask at the same time."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from . import CACHE, ROOT


def run(*command, timeout=900, **options):
    """Returns the command's output, which is shown only if it fails."""
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, **options
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout


def cached(name, make, *inputs):
    """The directory that make(directory) filled. It is made again when an input changes.

    An input that is a Path stands for that file's contents.
    """
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else repr(item).encode())
    directory = CACHE / f"{name}-{digest.hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".done").exists():
            print(f"Preparing {name} in {directory}", file=sys.stderr, flush=True)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            make(directory)
            (directory / ".done").touch()
    return directory


def conda(name):
    """The prefix of the environment that packages/conda.txt calls `name`."""
    lines = map(str.split, (ROOT / "packages/conda.txt").read_text().splitlines())
    [packages] = [words[1:] for words in lines if words[:1] == [name]]

    def create(directory):
        client = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if not client:
            import pytest

            pytest.skip(f"install micromamba to get {' '.join(packages)} from conda-forge")
        channel = ("--override-channels", "-c", "conda-forge")
        run(client, "create", "-y", "-p", directory / "env", *channel, *packages)

    return cached(f"conda-{name}", create, packages) / "env"
