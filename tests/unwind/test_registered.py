"""Tables given to __register_frame are found in libgcc's own data."""

import pytest
from rig.cache import conda
from rig.stacks import JIT_ADDRESS, NATIVE, spelling, spelt, unwind

SHARED = ("-Wl,--no-as-needed", "-lgcc_s")
STATIC = ("-static-libgcc", "-Wl,-u,__register_frame")


def check(flags, env, directory):
    order = "pjvjk"
    command = NATIVE.shapes(*flags), order, "registered", NATIVE.generated()
    with NATIVE.stopped(*command, env=env) as program:
        start, _, source = program.unwinder().function(program.read, JIT_ADDRESS + 1)
        frames = unwind(program.save(directory))["frames"]
    assert (start, source) == (JIT_ADDRESS, "registered")
    assert spelt(frames) == [None if name == "generated" else name for name in spelling(order)]
    assert {frame["method"] for frame in frames[1:]} == {"cfi"}
    return program.maps


@pytest.mark.parametrize(
    ("flags", "env"),
    [(SHARED, {}), (SHARED, {"UNWIND_FIRST": "1"}), (STATIC, {})],
    ids=["stripped", "sorted", "linked-in"],
)
def test_the_systems_libgcc(flags, env, tmp_path):
    check(flags, env, tmp_path)


@pytest.mark.heavy
def test_a_libgcc_that_keeps_a_tree(tmp_path):
    libraries = conda("libgcc") / "lib"
    maps = check(SHARED, {"LD_LIBRARY_PATH": str(libraries)}, tmp_path)
    assert any(path == str(libraries / "libgcc_s.so.1") for *_, path in maps)
