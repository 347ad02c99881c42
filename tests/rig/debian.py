"""Packages of any Debian release, fetched from this machine's mirror without changing its apt."""

import getpass
import os
import platform
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from .cache import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def release():
    """Where engines' sources come from: $DEBIAN_RELEASE, or this machine's own release."""
    return os.environ.get("DEBIAN_RELEASE") or platform.freedesktop_os_release()["VERSION_CODENAME"]


def _private_apt(state, **settings):
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    settings |= {
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
        "APT::Sandbox::User": getpass.getuser(),
    }
    return ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]


def _mirror(state):
    query = ("indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    found = run("apt-get", *query).split()
    if not found:  # Container images ship without apt's lists.
        apt = _private_apt(state)
        subprocess.run([*apt, "update"], capture_output=True, timeout=600)
        found = run(*apt, *query).split()
    if not found:
        raise RuntimeError("apt knows no Debian mirror here; the rig needs Debian 12 or 13")
    return found[0]


def _fetch(kind, suite, state, *command):
    sources = state / "sources.list"
    sources.write_text(f"{kind} [signed-by={KEYRING}] {_mirror(state)} {suite} main\n")
    only_ours = {
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": "/nonexistent",
        "Dir::State::status": os.devnull,
    }
    apt = _private_apt(state, **only_ours)
    run(*apt, "update")
    run(*apt, *command, cwd=state)


def unpack(directory, suite, *packages):
    """Unpacks binary packages, and nothing that they depend on, under `directory`."""
    with TemporaryDirectory() as state:
        _fetch("deb", suite, Path(state), "download", *packages)
        for archive in Path(state).glob("*.deb"):
            run("dpkg", "-x", archive, directory)


def source(directory, package):
    """Unpacks a source package of release(), with Debian's patches, as the new `directory`."""
    with TemporaryDirectory() as state:
        _fetch("deb-src", release(), Path(state), "source", "--download-only", package)
        run("dpkg-source", "--no-copy", "-x", *Path(state).glob("*.dsc"), directory)
