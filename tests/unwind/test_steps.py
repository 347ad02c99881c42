"""Each kind of rule, sound and broken, on a stack that the test lays out."""

import pytest
from rig.cache import run
from rig.stacks import map_module

from gdbext._native import Unwinder
from gdbext.snapshot.memory import Memory

SP = 0x7000
CFA_EXPRESSION = ".cfi_escape 0x0f,"
# name: its CFI directives, or None for code that has no FDE.
FUNCTIONS = {
    "leaf": "",
    "outermost": ".cfi_undefined rip",
    "bare": None,
    "saves": ".cfi_def_cfa_offset 16; .cfi_offset rbx, -16; .cfi_undefined r12;"
    ".cfi_register r13, rax",
    "by_rax": ".cfi_def_cfa_register rax",
    "by_rbp": ".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16",
    "level": ".cfi_def_cfa_offset 0; .cfi_register rip, rbx",
    # rsp + 8 + ((rip & 15) >= 11) * 8, as in a PLT.
    "plt": f"{CFA_EXPRESSION} 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22",
    "endless": f"{CFA_EXPRESSION} 3, 0x2f, 0xfd, 0xff",
    "divides_by_zero": f"{CFA_EXPRESSION} 3, 0x31, 0x30, 0x1b",
    "underflows": f"{CFA_EXPRESSION} 1, 0x22",
    "calls": f"{CFA_EXPRESSION} 3, 0x98, 0, 0",
    "unknown_instruction": ".cfi_escape 0x17",
    "unpaired": ".cfi_escape 0x0b",
    "by_vector": ".cfi_def_cfa_register 17",
    "huge": ".cfi_escape 0x0e, 0x80, 0x80, 0x80, 0x80, 0x10",
    "cut_short": ".cfi_escape 0x0f, 100",
}


class Code:
    """A library with 16 bytes for each of FUNCTIONS."""

    def __init__(self, path):
        self.unwinder = Unwinder("x86-64")
        self.map = map_module(self.unwinder, path)
        self.unwinder.sync([self.map, (SP - 0x1000, SP + 0x1000, 0, False, "[stack]")])

    def __getitem__(self, name):
        return self.unwinder.symbol_addresses(lambda *_: None, name)[0] + 1

    def walk(self, pc, *stack, options=None, **registers):
        words = b"".join(word.to_bytes(8, "little") for word in stack)
        registers |= {"pc": pc, "rsp": SP}
        frames, stop = self.unwinder.walk(Memory([(SP, words)]).read, registers, **options or {})
        return [(registers, method) for registers, method, _ in frames[1:]], stop


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = ""
    for name, cfi in FUNCTIONS.items():
        # hlt, so that no analysis of the code can help.
        body = (
            ".fill 16, 1, 0xf4"
            if cfi is None
            else f".cfi_startproc; {cfi}; .fill 16, 1, 0xf4; .cfi_endproc"
        )
        source += f".p2align 4; .type {name}, @function; {name}: {body}; .size {name}, 16\n"
    path = tmp_path_factory.mktemp("steps") / "steps.so"
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", path, input=source)
    return path


@pytest.fixture
def code(library):
    return Code(library)


def test_a_register_is_known_or_absent(code):
    end = code["outermost"]
    frames, stop = code.walk(code["saves"], 0xB, end, rax=0xA, rcx=1, rbx=2, r12=3, r13=4, r14=5)
    assert frames == [({"pc": end, "rsp": SP + 16, "rbx": 0xB, "r13": 0xA, "r14": 5}, "cfi")]
    assert stop == "outermost"


def test_a_scratch_register_serves_only_the_frame_that_was_interrupted(code):
    frames, stop = code.walk(code["by_rax"], code["by_rax"], code["outermost"], rax=SP)
    assert (len(frames), stop) == (1, "unknown register")


def test_a_return_address_belongs_to_the_call_before_it(code):
    after_outermost = code["outermost"] + 15
    assert code.walk(code["leaf"], after_outermost)[1] == "outermost"
    assert code.walk(after_outermost, options={"tables_only": True})[1] == "no unwind data"


@pytest.mark.parametrize(("offset", "pushed"), [(9, 0), (10, 1)])
def test_an_expression_reads_the_pc(code, offset, pushed):
    frames, _ = code.walk(code["plt"] + offset, code["outermost"], code["outermost"])
    assert frames[0][0]["rsp"] == SP + 8 + 8 * pushed


def test_the_stack_pointer_may_stay_but_not_fall_or_circle(code):
    assert code.walk(code["level"], rbx=code["outermost"])[1] == "outermost"
    assert code.walk(code["level"] + 1, rbx=code["level"])[1] == "stack not rising"
    frames, stop = code.walk(code["by_rbp"], SP, code["by_rbp"] + 1, 0, rbp=SP)
    assert (len(frames), stop) == (1, "stack not rising")
    frames, stop = code.walk(code["leaf"], code["leaf"], code["leaf"], code["by_rbp"], rbp=SP)
    assert (len(frames), stop) == (3, "stack not rising")


def test_the_end_of_the_stack_and_the_limit(code):
    assert code.walk(code["leaf"], code["leaf"])[1] == "unreadable stack"
    frames, stop = code.walk(code["leaf"], *[code["leaf"]] * 9, options={"limit": 4})
    assert (len(frames), stop) == (3, "frame limit")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("endless", "expression"),
        ("divides_by_zero", "expression"),
        ("underflows", "expression"),
        ("calls", "expression"),
        ("unknown_instruction", "unknown or misplaced instruction"),
        ("unpaired", "do not pair up"),
        ("by_vector", "not a general one"),
        ("huge", "more than 2 GB"),
        ("cut_short", "cut short"),
    ],
)
def test_broken_data_ends_the_walk_with_its_reason(code, name, reason):
    frames, stop = code.walk(code[name], code["outermost"])
    assert frames == []
    assert stop.startswith("bad unwind data: ") and reason in stop


@pytest.mark.parametrize(("rbp", "believed"), [(SP + 24, True), (SP + 25, False), (SP, False)])
def test_a_frame_pointer_must_be_aligned_and_above_sp(code, rbp, believed):
    end = code["outermost"]
    stack = code["bare"], end, 0, 0, end << 8 if rbp % 8 else end, 0
    frames, _ = code.walk(code["leaf"], *stack, rbp=rbp, rbx=1, options={"scan": False})
    assert frames[1:] == [({"pc": end, "rsp": SP + 40, "rbp": 0}, "frame-pointer")] * believed


def test_rules_that_lead_to_no_code_yield_to_the_code(tmp_path):
    source = """
        forgetful: .cfi_startproc; push %rbx; inside: pop %rbx; ret; .cfi_endproc
        .cfi_startproc; .cfi_undefined rip; call forgetful; back: hlt; .cfi_endproc
    """
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", tmp_path / "a.so", input=source)
    code = Code(tmp_path / "a.so")
    caller = {"pc": code["back"] - 1, "rsp": SP + 16, "rbx": 0xB}
    assert code.walk(code["inside"] - 1, 0xB, caller["pc"]) == ([(caller, "analysis")], "outermost")


def test_a_call_to_a_bad_address_and_a_stub(code):
    caller = {"pc": code["outermost"], "rsp": SP + 8, "rbx": 1}
    assert code.walk(0, code["outermost"], rbx=1) == ([(caller, "analysis")], "outermost")
    assert code.walk(code["bare"], code["outermost"], rbx=1)[0] == [(caller, "scan")]
    assert code.walk(code["bare"], code["outermost"], options={"scan": False})[0] == []


def test_the_trace_and_the_counts(code):
    trace = []
    code.walk(code["by_rbp"], 0, code["outermost"], rbp=SP, options={"trace": trace})
    assert trace == [
        f"#0 {code['by_rbp']:#x}: cfa=rbp+16 ra=[cfa-8] rbp=[cfa-16]",
        f"#1 {code['outermost']:#x}: cfa=rsp+8 ra=undefined",
    ]
    assert code.unwinder.stats()["cfi"] == 1


def test_an_interrupted_read_leaves_nothing_behind(code):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        code.unwinder.walk(interrupt, {"pc": code["leaf"], "rsp": SP})
    assert code.walk(code["leaf"], code["outermost"])[1] == "outermost"


def test_vsyscall_with_no_cfi():
    vdso, words = 0xF7FC0000, (0xEB, 0xED, 0xEC, 0x8048123)
    stack = b"".join(word.to_bytes(4, "little") for word in words)
    memory = Memory([(vdso, bytes.fromhex("51525589e50f34cd805d5a59c3")), (SP, stack)])
    unwinder = Unwinder("x86")
    unwinder.sync([(vdso, vdso + 0x1000, 0, True, "[vdso]")])
    frames, _ = unwinder.walk(memory.read, {"pc": vdso + 9, "esp": SP}, tables_only=True)
    assert frames[1][0] == {"pc": 0x8048123, "esp": SP + 16, "ebp": 0xEB, "edx": 0xED, "ecx": 0xEC}
