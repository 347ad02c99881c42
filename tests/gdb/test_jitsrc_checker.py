"""The ledger's checker tells a right answer from each kind of wrong one."""

import pytest
from jits.check import Lost, Wrong, check_blamed, check_jitsrc
from jits.ledger import Ledger

# kind, function, line, address, source, size. The first emitter is overwritten by the second.
NOTES = [
    ("case", "", 0, 0, 0, 0),
    ("emit", "stale", 1, 0x100, 0, 5),
    ("emit", "emitter", 2, 0x100, 0, 5),
    ("copy", "install", 3, 0x200, 0xF0, 64),
    ("patch", "bind", 4, 0x211, 0, 4),
    ("patch", "neighbour", 5, 0x215, 0, 4),
    ("ask", "", 0, 0x210, 0, 5),
    ("stop", "", 0, 0, 0, 1),
]


def answer():
    rows = [("note", kind, name, "", line, 1, -1, 0, *rest) for kind, name, line, *rest in NOTES]
    return Ledger("\n".join("\t".join(map(str, row)) for row in rows)).stops[""][0].questions[0]


def stack(function, line):
    return [{"function": "put8", "line": 99}, {"function": function, "line": line}]


def right():
    hops = [
        {"kind": "patch", "address": "0x210", "changed": [1, 4], "stack": stack("bind", 4)},
        {"kind": "copy", "address": "0x210", "source": "0x100", "stack": stack("install", 3)},
        {"kind": "emit", "address": "0x100", "stack": stack("emitter", 2)},
    ]
    return {"address": "0x210", "outcome": "emitted", "hops": hops}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda hops: hops[2].update(stack=stack("stale", 1)),
        lambda hops: hops[2].update(stack=stack("emitter", 3)),
        lambda hops: hops[2].update(address="0x101"),
        lambda hops: hops[1].update(source="0x101"),
        lambda hops: hops[0].update(changed=[1, 3]),
        lambda hops: hops.pop(0),
        lambda hops: hops.insert(0, hops[0]),
        lambda hops: hops.append(hops[2]),
        lambda hops: (hops.pop(), hops[1].update(kind="emit")),
    ],
)
def test_a_spoilt_answer_is_wrong(spoil):
    result = right()
    check_jitsrc(result, answer())
    spoil(result["hops"])
    with pytest.raises(Wrong):
        check_jitsrc(result, answer())


def test_giving_up_is_counted_apart():
    with pytest.raises(Lost):
        check_jitsrc({"outcome": "lost", "hops": []}, answer())


@pytest.mark.parametrize(
    "change", [{"emitter": stack("stale", 1)}, {"patches": []}, {"patches": [stack("bind", 4)] * 2}]
)
def test_a_spoilt_line_of_jitblame_is_wrong(change):
    line = {"outcome": "emitted", "bytes": "e900000000", "text": "jmp"}
    line |= {"emitter": stack("emitter", 2), "patches": [stack("bind", 4)]}
    check_blamed(line, answer())
    with pytest.raises(Wrong):
        check_blamed(line | change, answer())
