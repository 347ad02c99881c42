"""Each way to install leaves a jitsrc that traces an instruction, with the checkout gone."""

import json
import os
import shutil
import stat
import sys
from pathlib import Path

import pytest
from rig import ROOT
from rig.cache import conda, run
from rig.debugger import gdb_path
from rig.demo import check_answer
from rig.record import rr

# A make above us must not lend its job server or its variables.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "PYTHON"))}


def clone(directory):
    """A repository of the working tree as it is now."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=directory)
    return directory


def pip_install(directory, requirement, python=sys.executable):
    run(python, "-m", "venv", directory)
    run(directory / "bin/python", "-m", "pip", "install", requirement, env=ENVIRONMENT)
    return directory / "bin/jitsrc"


def use(program, home, trace):
    """Sets up as the README says, and checks an answer. Returns the files that gdb had mapped."""
    env = {**ENVIRONMENT, "HOME": str(home), "XDG_CONFIG_HOME": str(home), "DEBUGINFOD_URLS": ""}
    line = run(program, "gdbinit", env=env, cwd=home)
    assert line.startswith("source /") and line.count("\n") == 1 and str(ROOT) not in line
    (home / ".gdbinit").write_text(line)
    report = run(program, "doctor", "--rr", rr(), env=env, cwd=home)
    assert "ok   .gdbinit" in report and "ok   patterns" in report
    (home / "ask.gdb").write_text(
        "continue\n"
        "jitblame -html page.html $pc,+7\n"
        "jitsrc -json\n"
        "python print(open('/proc/self/maps').read())\n"
    )
    command = rr(), "replay", "-d", gdb_path(), trace, "--", "-q"
    output = run(*command, input="source ask.gdb\n", env=env, cwd=home, timeout=120)
    check_answer(json.loads(output[output.index('{"') :].partition("\n")[0]))
    assert "emit_add_pooled" in (home / "page.html").read_text()
    return {
        Path(line[line.index("/") :])
        for line in output.splitlines()
        if " r-xp " in line and "/" in line
    }


@pytest.mark.heavy
def test_the_wheel_carries_its_libraries_and_suits_an_older_python(tmp_path, demo_trace):
    """It is built from the sdist, by the newest Python, whose headers assume the most."""
    checkout = clone(tmp_path / "checkout")
    python = conda("gdb-newest") / "bin/python"
    builder = tmp_path / "builder"
    run(python, "-m", "venv", builder)
    run(builder / "bin/pip", "install", "build")
    path = os.pathsep.join([f"{builder}/bin", str(Path(sys.executable).parent), os.environ["PATH"]])
    run("packages/dist", tmp_path / "dist", cwd=checkout, env={**ENVIRONMENT, "PATH": path})
    shutil.rmtree(checkout)
    [wheel] = (tmp_path / "dist").glob("*-abi3-manylinux*.whl")
    venv = tmp_path / "my vénv"
    mapped = use(pip_install(venv, wheel, python), tmp_path, demo_trace)
    for library in ("libcapstone", "libdw", "libelf", "libpcre2", "libbrotlidec"):
        assert any(venv in each.parents and each.name.startswith(library) for each in mapped)
    assert any(venv.rglob("licenses/libraries/libcapstone*"))


@pytest.mark.heavy
def test_from_a_git_url(tmp_path, demo_trace):
    checkout = clone(tmp_path / "checkout")
    program = pip_install(tmp_path / "venv", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    use(program, tmp_path, demo_trace)


def test_make_install_honours_prefix_and_destdir(tmp_path, demo_trace):
    stage = tmp_path / "my stage"
    make = "make", "-o", "all", f"DESTDIR={stage}", "PREFIX=/opt/jit"
    run(*make, "install", cwd=ROOT, env=ENVIRONMENT, umask=0o077)
    assert [path.name for path in (stage / "opt").iterdir()] == ["jit"]
    assert all(path.stat().st_mode & stat.S_IROTH for path in stage.rglob("*"))
    moved = (stage / "opt/jit").rename(tmp_path / "moved")
    assert any(moved in each.parents for each in use(moved / "bin/jitsrc", tmp_path, demo_trace))
    moved.rename(stage / "opt/jit")
    run(*make, "uninstall", cwd=ROOT, env=ENVIRONMENT)
    assert all(path.is_dir() for path in stage.rglob("*"))
