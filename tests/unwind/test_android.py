"""Android's public snapshots, from the gunzipped offline_files that $ANDROID_SNAPSHOTS names.

They are not part of the project, so without that variable there is no test here.
"""

import os
import re
from pathlib import Path

import pytest
from rig.stacks import unwind

OPTIONS = {
    "jit_map_arm": [
        "--jit-symfile=d025c788-d025c9f0=jit_map0.so",
        "--jit-symfile=d025cd98-d025cff4=jit_map1.so",
    ],
}
OUT_OF_SCOPE = re.compile("riscv|unreadable")
# Each has one module too large for some mirrors.
LARGE = {
    "load_bias_ro_rx_x86_64": "perfetto_unittests",
    "shared_lib_in_apk_single_map_arm64": "test.apk",
}
GAVE_UP_EARLY = {"28667"}
FRAME = re.compile(r" *#\d+ pc (\w+)  (\S+)(?: \(offset \w+\))?(?: \((.*?)(?:\+\d+)?\))?")
DEX_FILE = re.compile(r".*\.(jar|vdex|dex)")
UNMAPPED_DEX = {"cd8365b0", "7004873e"}  # In art_quick_osr_stub_arm.


def folders(root):
    return [
        folder
        for folder in sorted(path.parent for path in Path(root).rglob("output.txt"))
        if not OUT_OF_SCOPE.search(folder.name) and (folder / LARGE.get(folder.name, "")).exists()
    ]


if ROOT := os.environ.get("ANDROID_SNAPSHOTS"):

    @pytest.mark.parametrize("folder", folders(ROOT), ids=lambda folder: folder.name)
    def test_frames_match_output_txt(folder):
        lines = [FRAME.fullmatch(line) for line in (folder / "output.txt").read_text().splitlines()]
        expected = [
            (int(pc, 16), function)
            for pc, module, function in (line.groups() for line in lines)
            if not DEX_FILE.fullmatch(module) and pc not in UNMAPPED_DEX
        ]
        frames = unwind(folder, *OPTIONS.get(folder.name, ()))["frames"]
        if folder.name in GAVE_UP_EARLY:
            frames = frames[: len(expected)]
        assert [(int(frame["rel_pc"], 16), frame["function"]) for frame in frames] == expected
