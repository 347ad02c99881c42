"""Traces written here, for what this machine cannot record: AArch64, and an rr of the future."""

import json
import struct
import subprocess

from rig import ROOT

TID, CODE, PAGE = 7, 0xFFFF_0000_0000, 65536
AARCH64, EXITING, SYSCALL = 2, 2, 11


def body(data, *children):
    """A struct's shape and words. A child is None, bytes, another of these, or a list of them."""
    data += bytes(-len(data) % 8)
    pointers, rest = b"", b""
    for index, child in enumerate(children):
        offset = (len(children) - index - 1 + len(rest) // 8) << 2
        if isinstance(child, bytes):
            pointer, words = (
                offset | 1 | (2 | len(child) << 3) << 32,
                child + bytes(-len(child) % 8),
            )
        elif isinstance(child, list):
            ((shape, item),) = child
            pointer = offset | 1 | (7 | len(item) // 8 << 3) << 32
            words = struct.pack("<Q", 1 << 2 | shape) + item
        else:
            pointer, words = (offset | child[0], child[1]) if child else (0, b"")
        pointers += struct.pack("<Q", pointer)
        rest += words
    return len(data) // 8 << 32 | len(children) << 48, data + pointers + rest


def message(data, *children):
    shape, words = body(data, *children)
    words = struct.pack("<IIQ", 0, len(words) // 8 + 1, shape) + words
    return b"".join(b"\xff" + words[at : at + 8] + b"\0" for at in range(0, len(words), 8))


def stored(data):
    """As brotli blocks that compress nothing, so small that every message spans some."""
    pieces = [data[at : at + 50] for at in range(0, len(data), 50)]
    blocks = [((len(p) - 1) << 4 | 1 << 20).to_bytes(3, "little") + p + b"\3" for p in pieces]
    return b"".join(struct.pack("<II", len(block), len(block) - 4) + block for block in blocks)


def returned(number, *arguments, result=0, write=None, kind=SYSCALL):
    registers = [result, *arguments[1:], *[0] * 36][:31]
    registers += [0x8000, 0x4444, 0, arguments[0], number]
    data = struct.pack("<iHHqdHHi", TID, AARCH64, kind, 0, 0, AARCH64, EXITING, number)
    writes = write and [body(struct.pack("<iiQQ", TID, 0, *write))]
    return message(data, writes, body(b"", struct.pack("<36Q", *registers)))


ANONYMOUS = message(struct.pack("<5Qii", 1, CODE, CODE + 2 * PAGE, 0, 0, 3, 0x22))


def ask(directory, frames, event, address, needs=3, mapping=ANONYMOUS):
    header = bytes(48) + struct.pack("<II", needs, PAGE ^ 4096)
    (directory / "version").write_bytes(b"85\n" + message(header))
    for name, data in {
        "events": b"".join(frames),
        "mmaps": mapping,
        "tasks": b"",
        "data": b"",
    }.items():
        (directory / name).write_bytes(stored(data))
    command, question = [ROOT / "build/trace/ask", directory], f"{TID} {event} {address} 0"
    return subprocess.run(command, input=question, capture_output=True, text=True, timeout=60)


FRAMES = [
    returned(222, 0, 2 * PAGE, 3, 0x22, result=CODE),
    returned(63, 0, CODE + 20000, 4, result=4, write=(CODE + 20000, 4)),
    returned(226, CODE, 1, 5),
]


def test_aarch64_with_64_kib_pages(tmp_path):
    def story(address):
        stretches = json.loads(ask(tmp_path, FRAMES, 4, address).stdout)["stretches"]
        return [(s["begin"], s["change"], s["syscall"], s["pc"], s["views"]) for s in stretches]

    assert story(CODE + 20000) == [
        (3, "views", "mprotect", 0x4444, []),
        (2, "written", "read", 0x4444, [CODE + 20000]),
    ]
    assert story(CODE + PAGE) == [(1, "zeroed", "mmap", 0x4444, [CODE + PAGE])]


def test_pwritev2_at_an_offset_and_at_the_position(tmp_path):
    """rr records it after 5.9."""
    frames = [
        returned(279, 0, 0, result=3),
        returned(287, 3, 0, 1, 100, result=4),
        returned(287, 3, 0, 1, 2**64 - 1, result=4),
        returned(64, 3, 0, 4, result=4),
        returned(222, 0, PAGE, 5, 1, 3, result=CODE),
    ]
    memfd = message(struct.pack("<5Qii", 5, CODE, CODE + PAGE, 1, 9, 5, 1), b"/memfd:code")

    def writer(offset):
        answer = json.loads(ask(tmp_path, frames, 6, CODE + offset, mapping=memfd).stdout)
        return answer["stretches"][-1]["begin"], answer["stretches"][-1]["syscall"]

    assert [*map(writer, (100, 0, 4))] == [(2, "pwritev2"), (3, "pwritev2"), (4, "write")]


def test_what_a_newer_rr_adds_is_refused_and_earlier_events_still_answer(tmp_path):
    assert "an rr newer than" in ask(tmp_path, FRAMES, 2, CODE, needs=4).stderr
    frames = [*FRAMES, returned(0, 0, kind=16)]
    assert "event 4 of the trace is of a kind" in ask(tmp_path, frames, 4, CODE).stderr
    assert json.loads(ask(tmp_path, frames, 3, CODE).stdout)["writable"]
