"""The demo's crashing JIT, for tests that need any one right answer."""

from . import ROOT
from .record import SOFTTICKS, compile_program, record

# Each hop of `jitsrc $pc` at the crash, and a function on its stack. horner.c shows them.
HOPS = [
    ("copy", "install"),
    ("patch", "place_constants"),
    ("copy", "grow"),
    ("emit", "emit_add_pooled"),
]


def record_demo(directory, name="horner"):
    """Returns the trace, and what the program printed."""
    sources = ROOT / f"demo/{name}.c", SOFTTICKS / "warm_up.c"
    done = record(directory / "trace", compile_program(directory / name, *sources))
    return directory / "trace", done.stdout


def check_answer(result):
    assert result["outcome"] == "emitted", result
    assert [hop["kind"] for hop in result["hops"]] == [kind for kind, _ in HOPS]
    for hop, (_, function) in zip(result["hops"], HOPS, strict=True):
        assert function in [frame["function"] for frame in hop["stack"]], hop
