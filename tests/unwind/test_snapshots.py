"""`jitsrc unwind` on snapshots as users save, edit and break them."""

import re
import shutil

import pytest
from rig.stacks import JIT_ADDRESS, NATIVE, jitsrc, spelling, spelt, unwind

from gdbext import UserError

ORDER = "pjsv"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with NATIVE.stopped(NATIVE.shapes(), ORDER, "symfile", NATIVE.generated()) as program:
        frames, _ = program.unwinder().walk(program.read, program.registers)
        directory = program.save(tmp_path_factory.mktemp("snapshot"))
    return directory, unwind(directory), [registers for registers, _, _ in frames]


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "snap shot é")


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


def test_pcs_are_moved_into_the_call_but_for_the_first_and_a_trampoline(original):
    _, result, walked = original
    names = spelt(result["frames"])
    assert names == spelling(ORDER)
    assert result["frames"][0].keys() == {
        *["pc", "function", "file", "line", "sp", "module", "method", "rel_pc"]
    }
    for number, (frame, registers) in enumerate(zip(result["frames"], walked, strict=True)):
        moved = number not in (0, names.index(None))
        assert (frame["pc"], frame["sp"]) == (hex(registers["pc"] - moved), hex(registers["rsp"]))
    generated = result["frames"][names.index("generated")]
    assert int(generated["rel_pc"], 16) == int(generated["pc"], 16) - JIT_ADDRESS


def test_the_text_is_output_txt_with_methods(original):
    done = jitsrc("unwind", "--trace", original[0])
    expected = (original[0] / "output.txt").read_text() + "The walk ended: outermost.\n"
    assert re.sub(r"  \[(context|cfi|signal)\]", "", done.stdout) == expected
    assert re.match(r"  #00 pc [0-9a-f]{16}  program \(stop\+\d+\)\n", expected)
    assert len(done.stderr.splitlines()) == len(original[2])


def test_the_red_zone_is_saved(original):
    starts = [int.from_bytes(p.read_bytes()[:8], "little") for p in original[0].glob("stack*.data")]
    assert min(starts) <= original[2][0]["rsp"] - 128


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n \n" + text.replace(" ", "\t ").replace("\n", " \n\n  ").rstrip(),
        lambda text: re.sub(
            r"\b[0-9a-f]{3,}\b",
            lambda number: f"0X{number[0].upper()}",
            text.replace("00:00", "fe:01"),
        ),
        lambda text: "\n".join(reversed(text.splitlines())),
    ],
    ids=["windows", "spacing", "hex", "reversed"],
)
def test_files_as_users_save_them(original, folder, change):
    for name in ("maps.txt", "regs.txt"):
        edit(folder / name, change)
    assert unwind(folder) == original[1]


def test_registers_as_gdb_prints_them(original, folder):
    edit(folder / "regs.txt", lambda text: re.sub(r": (\w+)", r"    0x\1    12 <f+1>", text))
    assert unwind(folder) == original[1]


def test_links_with_spaces_on_both_sides(folder):
    (folder / "program").rename(folder.parent / "shared café")
    edit(folder / "maps.txt", lambda text: text.replace("program", "my prögram"))
    (folder / "links.txt").write_text("../shared café my prögram\r\n")
    frames = unwind(folder)["frames"]
    assert (spelt(frames), frames[0]["module"]) == (spelling(ORDER), "my prögram")


@pytest.mark.parametrize("same", [True, False])
def test_a_file_outside_the_folder_serves_only_if_it_has_the_maps_inode(folder, same):
    outside = (folder / "program").rename(folder.parent / "outside")
    inode = outside.stat().st_ino + (not same)
    edit(folder / "maps.txt", lambda text: text.replace("0   program", f"{inode} {outside}"))
    assert unwind(folder)["frames"][0]["function"] == ("stop" if same else None)


def test_only_pc_and_sp_take_the_architecture_from_a_module(original, folder):
    registers = original[2][0]
    (folder / "regs.txt").write_text(f"pc: {registers['pc']:x}\nsp: {registers['rsp']:x}\n")
    assert unwind(folder)["frames"][:2] == original[1]["frames"][:2]


def test_a_symfile_named_on_the_command_line(original, folder):
    for path in folder.glob("memory*.data"):
        path.unlink()
    assert "generated" not in spelt(unwind(folder)["frames"])
    shutil.copy(NATIVE.generated(), folder / "jit=1.so")
    span = f"{JIT_ADDRESS:x}-{JIT_ADDRESS + 0x100:#X}"
    frames = unwind(folder, "--jit-symfile", f"{span}=jit=1.so")["frames"]
    for frame, expected in zip(frames, original[1]["frames"], strict=True):
        assert frame == expected | ({"module": "jit=1.so"} if not expected["module"] else {})


def test_an_absent_module_and_no_stack(original, folder):
    for path in (*folder.glob("*.data"), folder / "program"):
        path.unlink()
    result = unwind(folder)
    [frame] = result["frames"]
    assert (frame["module"], frame["function"], result["stop"]) == (
        "program",
        None,
        "no unwind data",
    )
    start = re.search(r"(\w+)-\w+ r-xp .* program", (folder / "maps.txt").read_text())[1]
    assert int(frame["rel_pc"], 16) == int(frame["pc"], 16) - int(start, 16)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("regs.txt", None, "has no regs.txt"),
        ("regs.txt", "rip: 1\n\nrsp = 2\n", "regs.txt:3: cannot read this line"),
        ("regs.txt", "rip: 1\nrax: 2\n", "has no rsp; add"),
        ("regs.txt", "eip: 1\nesp: 100000000\n", "esp is too large for x86"),
        ("regs.txt", "pc: 1\nsp: 2\ntp: 3\n", "RISC-V"),
        ("maps.txt", "1000-2000 r-xp\n", "maps.txt:1: cannot read this line"),
        ("maps.txt", "\r\n\r\n\r1000\r", "maps.txt:4: cannot read this line"),
        ("regs.txt", "r\0i\0p\0", "regs.txt:1: cannot read this line; save the file as UTF-8"),
        ("maps.txt", "\r\n", "maps.txt is empty"),
        ("extra.data", "1234", "too short to hold its address"),
    ],
)
def test_bad_input_gets_one_line(folder, name, contents, message):
    (folder / name).unlink() if contents is None else (folder / name).write_text(contents)
    done = jitsrc("unwind", folder)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_gzipped_module_or_a_missing_symfile_is_not_passed_over(folder):
    assert "is missing or is not ELF" in jitsrc("unwind", "--jit-symfile=1-2=no.so", folder).stderr
    assert "START below END" in jitsrc("unwind", "--jit-symfile=2-1=no.so", folder).stderr
    (folder / "program").rename(folder / "program.gz")
    assert "gunzip it first" in jitsrc("unwind", folder).stderr


def test_saving_keeps_jit_names_and_never_overwrites(tmp_path):
    with NATIVE.stopped(NATIVE.shapes(), "p") as program:
        program.save(tmp_path, names={program.registers["pc"]: "JS:*f \x1b[2J"})
        with pytest.raises(UserError, match="not an empty folder"):
            program.save(tmp_path)
    assert unwind(tmp_path)["frames"][0]["function"] == "JS:*f \x1b[2J"
    assert r"(JS:*f \x1b[2J)" in jitsrc("unwind", tmp_path).stdout
