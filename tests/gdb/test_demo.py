import runpy

from rig import ROOT


def test_the_demo_ends_on_a_patch_two_copies_and_the_buggy_emitter(tmp_path, capsys):
    runpy.run_path(ROOT / "demo/run.py")["main"](tmp_path / "demo")
    before, answer = capsys.readouterr().out.split("(rr) jitsrc $pc\n")
    assert "SIGSEGV" in before and "emit_multiply" in before
    hops = [line for line in answer.splitlines() if line.split()[0].isdigit()]
    assert [hop.split()[1] for hop in hops] == ["copied", "patched", "copied", "emitted"]
    for hop, function in zip(
        hops, ("install", "place_constants", "grow", "emit_add_pooled"), strict=True
    ):
        assert function in hop
