"""The forms that a module comes in."""

import os
import shutil

import pytest
from rig.cache import run
from rig.stacks import BIAS, NATIVE, map_module, spelling, spelt, unwind

from gdbext._native import Unwinder

ORDER = "plvrksc"
DEBUG_FRAME = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def nothing(*_):
    return None


def assert_unwinds(snapshot):
    result = unwind(snapshot)
    assert spelt(result["frames"]) == spelling(ORDER)
    assert {frame["method"] for frame in result["frames"][1:]} == {"cfi", "signal"}
    assert result["stop"] == "outermost"
    return result["frames"]


def save(directory, *flags):
    with NATIVE.stopped(NATIVE.shapes(*flags), ORDER) as program:
        return program.save(directory)


@pytest.mark.parametrize(
    "flags", [("-no-pie",), ("-Wl,-z,noseparate-code",), ("-Wl,--no-eh-frame-hdr",)], ids=str
)
def test_layouts(flags, tmp_path):
    assert_unwinds(save(tmp_path, *flags))


@pytest.mark.parametrize("method", ["none", "zlib", "zstd"])
def test_debug_frame(method, tmp_path):
    run("objcopy", f"--compress-debug-sections={method}", save(tmp_path, *DEBUG_FRAME) / "program")
    assert ("COMPRESSED" in run("readelf", "-t", tmp_path / "program")) == (method != "none")
    assert_unwinds(tmp_path)


def test_mini_debug_info_has_the_names_and_the_rules(tmp_path):
    program, mini = save(tmp_path, *DEBUG_FRAME) / "program", tmp_path / "mini"
    run("objcopy", "--only-keep-debug", program, mini)
    run("xz", mini)
    run("strip", program)
    assert "main" not in spelt(unwind(tmp_path)["frames"])
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", program)
    assert_unwinds(tmp_path)


def test_a_library_inside_an_archive(tmp_path):
    before = assert_unwinds(save(tmp_path))
    (tmp_path / "app.apk").write_bytes(b"PK".ljust(0x5000) + (tmp_path / "program").read_bytes())
    (tmp_path / "program").unlink()
    lines = [line.split() for line in (tmp_path / "maps.txt").read_text().splitlines()]
    for fields in lines:
        if fields[-1] == "program":
            fields[2], fields[-1] = f"{int(fields[2], 16) + 0x5000:x}", "app.apk"
    (tmp_path / "maps.txt").write_text("\n".join(map(" ".join, lines)))
    after = assert_unwinds(tmp_path)
    assert after[0]["module"] == "app.apk"
    assert [frame["rel_pc"] for frame in after] == [frame["rel_pc"] for frame in before]


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "rebuilt"])
def test_a_module_whose_file_is_not_the_targets_is_read_from_memory(replaced, tmp_path):
    path = shutil.copy(NATIVE.shapes("-rdynamic"), tmp_path / "program")
    with NATIVE.stopped(path, ORDER) as program:
        expected = program.unwinder().walk(program.read, program.registers)
        os.unlink(path)
        if replaced:
            shutil.copy(NATIVE.shapes("-O0", "-static"), path)
        assert program.unwinder().walk(program.read, program.registers) == expected
        frames = unwind(program.save(tmp_path / "snapshot"))["frames"]
    assert [int(frame["sp"], 16) for frame in frames] == [frame[0]["rsp"] for frame in expected[0]]
    assert spelt(frames) == [None if n in ("next", "fault") else n for n in spelling(ORDER)]


def test_the_vdso_has_names_and_rules():
    with NATIVE.stopped(NATIVE.shapes(), "p") as program:
        unwinder = program.unwinder()
        [address] = unwinder.symbol_addresses(program.read, "__vdso_gettimeofday")
        assert unwinder.rules(program.read, address) == "cfa=rsp+8 ra=[cfa-8]"
        module, _, function, start = unwinder.place(program.read, address)
    assert (module, function.removeprefix("__vdso_"), start) == ("[vdso]", "gettimeofday", address)


def test_tables_outlast_a_sync_but_not_their_file(tmp_path):
    path, unwinder = shutil.copy(NATIVE.shapes(), tmp_path / "program"), Unwinder("x86-64")
    code = map_module(unwinder, path)
    rules = [unwinder.rules(nothing, address) for address in range(*code[:2])]
    rows = unwinder.stats()["rows"]
    unwinder.sync([(0x1000, 0x2000, 0, False, None), code])
    assert unwinder.stats()["rows"] == rows > 50
    shutil.copy(NATIVE.shapes("-no-pie"), path)
    unwinder.sync([code])
    assert unwinder.stats()["rows"] == 0
    assert [unwinder.rules(nothing, address) for address in range(*code[:2])] != rules


def test_names_are_demangled(tmp_path):
    names = {
        "_ZN2ns3BoxIiE3getEPKc": "ns::Box<int>::get(char const*)",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "__dl__Z4openi": "__dl_open(int)",
        "_Znot_mangled": "_Znot_mangled",
    }
    source = "".join(f"void {name}(void) {{}}\n" for name in names)
    run("gcc", "-shared", "-xc", "-", "-o", tmp_path / "names.so", input=source)
    unwinder = Unwinder("x86-64")
    map_module(unwinder, tmp_path / "names.so")
    for mangled, name in names.items():
        [address] = unwinder.symbol_addresses(nothing, mangled)
        assert unwinder.place(nothing, address + 1)[1:] == (address + 1 - BIAS, name, address)
