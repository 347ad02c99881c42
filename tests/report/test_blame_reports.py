"""jitblame's text and page, from results made up here."""

import html
import json
import os
import re
import subprocess

import pytest

from gdbext.report import blame_html, blame_text
from gdbext.report.stacks import format_frame, format_stack, plain, writes_bytes

HOSTILE = "</script><img src=x onerror=document.title='broken'><!--@@\x1b[2J\u202e\n&amp;\udc80"


def stack(*places, file="src/gen.c"):
    frames = [place.rpartition(":") for place in [*places, "compile:301", "main:9"]]
    return [
        {"pc": "0x1000", "function": name, "file": file, "line": int(line)}
        for name, _, line in frames
    ]


def result(*rows, **extra):
    """Each row is (text, emitter or outcome, patch...)."""
    instructions = [
        {
            "address": hex(0x7F0000 + 2 * index),
            "bytes": "90c3",
            "text": text,
            "outcome": source if isinstance(source, str) else "emitted",
            "emitter": None if isinstance(source, str) else source,
            "patches": patches,
        }
        for index, (text, source, *patches) in enumerate(rows)
    ]
    end = hex(0x7F0000 + 2 * len(rows))
    return {"start": "0x7f0000", "end": end, "instructions": instructions, **extra}


def small(file="src/gen.c"):
    push = stack("put8:4", "encode:20", "emit_push:30", "prologue:100", file=file)
    bind = stack("memcpy:1", "bind_label:88", "emit_loop:212", file=file)
    made = result(
        ("push %rbp", push),
        ("push\t%rbx", push),
        (
            "jne 0x7f0000",
            stack("put32:8", "encode:21", "emit_jcc:71", "guard:167", "on_if:5"),
            bind,
        ),
        ("jne 0x7f0002", stack("put8:4", "encode:21", "emit_jcc:71", "guard:167", "on_or:6")),
        ("int3", "lost"),
        name="fib",
    )
    made["instructions"][-1]["reason"] = "the copy was not understood"
    return made


def text_of(made, width=None, style=plain):
    return list(blame_text.render(made, width, style))


def test_helpers_and_common_callers_fold_and_runs_group():
    assert text_of(small()) == [
        "fib  0x7f0000 to 0x7f000a  (5 instructions, 10 bytes)",
        "All emitted under compile (gen.c:301) < main (gen.c:9)",
        "0x7f0000  push %rbp     emit_push (gen.c:30) < prologue (gen.c:100)",
        "0x7f0002  push    %rbx  |",
        "0x7f0004  jne 0x7f0000  emit_jcc (gen.c:71) < guard (gen.c:167) < on_if (gen.c:5)",
        "                          patched by bind_label (gen.c:88)",
        "0x7f0006  jne 0x7f0002  emit_jcc (gen.c:71) < guard (gen.c:167) < on_or (gen.c:6)",
        "0x7f0008  int3          lost: the copy was not understood",
    ]


def test_a_function_whose_lines_tell_instructions_apart_is_not_folded():
    made = result(*(("nop", stack(f"generate:{line}", "pass:3")) for line in (10, 20, 30)))
    assert [line.split("  ")[-1] for line in text_of(made)[2:]] == [
        f"generate (gen.c:{line})" for line in (10, 20, 30)
    ]


@pytest.mark.parametrize("width", [60, 73, 80, 100])
def test_lines_fit_the_width_whatever_the_styling(width):
    styled = text_of(small(), width, lambda kind, text: f"\x1b[1m{text}\x1b[m")
    lines = [re.sub("\x1b\\[1?m", "", line) for line in styled]
    assert lines == text_of(small(), width) != styled
    assert max(map(len, lines)) <= width
    assert sum("emit_jcc (gen.c:71)" in line for line in lines) == 2


def test_names_cannot_drive_the_terminal():
    made = result((HOSTILE, stack(f"{HOSTILE}:1", file=HOSTILE)), name=HOSTILE, warnings=[HOSTILE])
    assert all(line.isprintable() for line in text_of(made))


def test_no_instructions_and_no_symbols():
    assert text_of(result()) == ["0x7f0000 to 0x7f0000  (0 instructions, 0 bytes)"]
    bare = [{"pc": "0x4011", "function": None, "file": None, "line": None}]
    made = result(("nop", bare, []))
    assert [line.split("  ")[-1].strip() for line in text_of(made)[1:]] == [
        "0x4011",
        "patched by an unknown writer",
    ]
    assert "0x4011" in blame_html.render(made) and "0 bytes" in blame_html.render(result())


def test_helpers_are_known_by_name():
    for name in (
        "put8",
        "emit_u32",
        "__memmove_avx_unaligned_erms",
        "v8::internal::Assembler::emitl",
        "js::jit::AssemblerBuffer::putByteUnchecked",
        "mozilla::Vector<unsigned char, 256>::infallibleAppend<int>(int&&)",
        "put_byte.constprop.0",
    ):
        assert writes_bytes(name), name
    for name in ("emit_push", "emit_jcc", "Assembler::push", "emit_store", "set_target", None):
        assert not writes_bytes(name), name


def test_one_stack_is_shown_past_its_helpers():
    frames = stack("put8:4", "put32:8", "emit_jcc:71", "guard:167")
    assert format_stack(frames).split(" < ")[::4] == ["put8 (gen.c:4)", "compile (gen.c:301)"]
    assert format_stack(frames, width=45) == "emit_jcc (gen.c:71) < guard (gen.c:167) < ..."
    name = "js::Vector<std::pair<int, int>, 256, SystemAllocPolicy>::operator<<"
    assert format_frame(stack(f"{name}:2")[0]) == "js::Vector<...>::operator<< (gen.c:2)"


def in_browser(tmp_path, made, script):
    """Loads the page in headless Chromium, runs `script` in it, and gives back its value."""
    probe = f"""<script>
      const all = css => [...document.querySelectorAll(css)];
      const texts = css => all(css).map(n => n.textContent);
      const value = JSON.stringify((() => {{ {script} }})());
      document.body.replaceChildren(document.createElement("output"));
      document.body.firstChild.append(value);
    </script></body>"""
    page = tmp_path / "page.html"
    page.write_text(blame_html.render(made).replace("</body>", probe))
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,800"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))


@pytest.mark.heavy
def test_a_click_shows_the_stack_and_the_source(tmp_path):
    source = tmp_path / "gén 1.c"
    source.write_bytes(b"\x0c" + b"".join(b"\tline %d;\r\n" % n for n in range(1, 400)))
    seen = in_browser(
        tmp_path,
        small(str(source)),
        """const here = texts("details[open] .here"), totals = texts(".total");
           const colours = all(".row").map(row => getComputedStyle(row).borderLeftColor);
           all(".row")[2].click();
           const frames = texts("summary");
           all(".total")[1].click();
           return {here, totals, colours, frames, only: texts(".row > :nth-child(3)")};""",
    )
    assert seen["here"] == ["30  line 30;", "100  line 100;"]
    assert seen["totals"] == ["emit_push440%", "emit_jcc440%", "(lost)220%"]
    assert [seen["colours"].index(colour) for colour in seen["colours"]] == [0, 0, 2, 2, 4]
    assert seen["frames"][:3] == ["put32 gen.c:8", "encode gen.c:21", "emit_jcc gen.c:71"]
    assert "bind_label gén 1.c:88" in seen["frames"]
    assert seen["only"] == ["jne 0x7f0000", "jne 0x7f0002"]


@pytest.mark.heavy
def test_hostile_names_stay_text(tmp_path):
    source = tmp_path / "<img src=x>.c"
    source.write_text(HOSTILE, errors="replace")
    os.mkfifo(tmp_path / "fifo")
    frames = stack(f"{HOSTILE}:1", file=str(source)) + stack(file=str(tmp_path / "fifo"))
    made = result((HOSTILE, frames, frames), name=HOSTILE, warnings=[HOSTILE])
    seen = in_browser(
        tmp_path,
        made,
        """const places = ["h1", "#warnings", ".row", "summary", ".here", ".total"];
           return [all("img").length, document.title, ...places.map(css => texts(css)[0])];""",
    )
    assert seen[0] == 0
    assert all("</script><img src=x onerror=" in text for text in seen[1:]), seen


@pytest.mark.heavy
def test_100000_instructions_stay_usable(tmp_path):
    stacks = [stack("put8:4", f"emit_{n % 700}:{n}", f"lower:{n}") for n in range(20_000)]
    made = result(*((f"mov ${n},%eax", stacks[n % len(stacks)]) for n in range(100_000)))
    assert len(text_of(made, 120)) == 100_002
    seen = in_browser(
        tmp_path,
        made,
        """all("main")[0].dispatchEvent(new KeyboardEvent("keydown", {key: "End"}));
           const rows = all(".row").length, last = texts("[aria-selected=true]")[0];
           all("input")[0].value = "$54321,";
           all("input")[0].dispatchEvent(new Event("input"));
           return [rows, last, texts(".row")];""",
    )
    assert seen[0] < 200 and "mov $99999," in seen[1]
    assert len(seen[2]) == 1 and "emit_321 (gen.c:14321)" in seen[2][0]
