"""Sourcing jitsrc, and what it says when its extension cannot be used."""

import shutil
import subprocess

import pytest
from rig import ROOT
from rig.debugger import GdbError, gdb_path, live

LOADER = ROOT / "jitsrc.py"


def test_sourcing_is_silent_and_twice_keeps_settings():
    with live(load=False) as gdb:
        names = gdb.run("python print(sorted(globals()), __import__('sys').path)")
        assert gdb.run(f"source {LOADER}") == ""
        gdb.run("set jitsrc patterns /some/file")
        unwinders = gdb.run("info unwinder")
        assert gdb.run(f"source {LOADER}") == ""
        assert "/some/file" in gdb.run("show jitsrc")
        assert gdb.run("info unwinder") == unwinders
        assert gdb.run("python print(sorted(globals()), __import__('sys').path)") == names


def test_sourcing_imports_only_the_commands():
    """What keeps it quick. `make bench ONLY=start` has the time."""
    with live(load=False) as gdb:
        gdb.run(f"source {LOADER}")
        modules = gdb.run("python import sys; print(*sys.modules)").split()
    ours = {name.split(".")[1] for name in modules if name.startswith("jitsrc_gdb.")}
    assert ours == {"commands"}


def test_it_loads_from_within_another_script_and_through_a_link(tmp_path):
    (tmp_path / "link.py").symlink_to(LOADER)
    (tmp_path / "team.py").write_text(f"gdb.execute('source {tmp_path}/link.py')")
    with live(load=False) as gdb:
        assert gdb.run(f"source {tmp_path}/team.py") == ""
        assert str(ROOT) in gdb.run("info jitsrc")


def test_an_unknown_option_is_one_line():
    with live() as gdb, pytest.raises(GdbError, match=r"^info jitsrc has no option -x; see .*$"):
        gdb.run("info jitsrc -x")


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "my chéckout"
    for folder in ("gdbext", "native"):
        shutil.copytree(ROOT / folder, copy / folder, copy_function=shutil.copy)
    shutil.copy(LOADER, copy)
    return copy


def test_a_second_installation_says_which_is_in_use(checkout):
    with live() as gdb:
        printed = gdb.run(f"source {checkout}/jitsrc.py")
        assert printed == f"jitsrc is already loaded from '{ROOT}/gdbext', and stays so.\n"


DAMAGE = {
    "is missing": ("gdbext/_native.abi3.so", lambda whole: None),
    "was built from other sources": ("native/memtrace.c", lambda whole: whole + b"int newer;\n"),
    "does not load": ("gdbext/_native.abi3.so", lambda whole: b"junk" + whole),
}
COMMANDS = ["jitsrc", "jitblame", "jitbt", "jitbreak f", "info jitsrc patterns"]


@pytest.mark.parametrize("cause", DAMAGE)
def test_an_unusable_extension_is_one_line_and_mending_it_needs_no_restart(checkout, cause):
    path, damage = checkout / DAMAGE[cause][0], DAMAGE[cause][1]
    whole = path.read_bytes()
    path.unlink()
    if damaged := damage(whole):
        path.write_bytes(damaged)
    with live("true", load=False) as gdb:
        assert gdb.run(f"source {checkout}/jitsrc.py") == ""
        gdb.run("starti")
        assert "#0" in gdb.run("bt")
        for command in COMMANDS:
            with pytest.raises(GdbError, match=rf"^jitsrc's C extension {cause}.*; run `make.*`.$"):
                gdb.run(command)
        path.write_bytes(whole)
        assert "executableCopy" in gdb.run("info jitsrc patterns")
        assert gdb.json("jitbt -json")["frames"]


@pytest.mark.parametrize(("charset", "shown"), [("auto", "é"), ("ANSI_X3.4-1968", "\\xe9")])
def test_paths_in_the_c_locale(checkout, charset, shown):
    (checkout / "gdbext/_native.abi3.so").unlink()
    link = checkout.with_name("ascii.py")  # In this locale, gdb 16 can source no other.
    link.symlink_to(checkout / "jitsrc.py")
    commands = [
        f"set host-charset {charset}",
        f"source {link}",
        "set jitsrc names é",
        "show jitsrc",
    ]
    commands.append("jitbreak é" if charset == "auto" else "jitbt")
    command = [gdb_path(), "-nx", "-batch", *(word for each in commands for word in ("-ex", each))]
    done = subprocess.run(command, env={"LC_ALL": "C"}, capture_output=True, text=True, timeout=60)
    assert f"jitdump is {shown}." in done.stdout
    assert f"ch{shown}ckout'`." in done.stderr and "Python" not in done.stderr


def test_gdb_ends_silently():
    command = [gdb_path(), "-nx", "-batch", "-x", LOADER, "-x", LOADER]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
