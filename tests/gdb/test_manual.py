"""The manual's transcripts are run, and its links and its reference are complete."""

import re

import pytest
from rig import ROOT
from rig.debugger import live, replay
from rig.demo import record_demo

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What must be the same with any compiler, libc and gdb: our own places, values and source lines.
FACT = re.compile(
    r"(?:\w+ \()?(?:calc|horner)\.c:\d+|(?<=^\$\d )= .*|^\d+\t.*|\bin fare\b|SIGSEGV|pending"
    r"|^ +\d+  [a-z]+|(?<=^0x.{12}  )[a-z]+",
    re.M,
)


def transcript(page):
    """Each command with its prompt, and what follows it."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S))
    _, *parts = re.split(r"^((?:\$|\(rr\)) .*)\n", blocks, flags=re.M)
    return list(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize(
    ("page", "program"), [("README.md", "horner"), ("docs/walkthrough.md", "calc")]
)
def test_the_transcript_is_what_happens(tmp_path, page, program):
    trace, printed = record_demo(tmp_path, program)
    steps = transcript(ROOT / page)
    assert [shown for line, shown in steps if line.startswith("$ rr record")] == [printed]
    with replay(trace) as gdb:
        for line, shown in steps:
            if line.startswith("(rr) "):
                output, facts = gdb.run(line.removeprefix("(rr) ")), FACT.findall(shown)
                assert facts and re.search(".*".join(map(re.escape, facts)), output, re.S), output


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_option_and_setting():
    reference = (ROOT / "docs/commands.md").read_text()
    with live() as gdb:
        for command in ("jitsrc", "jitblame", "jitbreak", "jitbt"):
            options = set(re.findall(r"(?:^|[ \[])(-[a-z]+)", gdb.run(f"help {command}"), re.M))
            usage = "".join(re.findall(rf"^{command} .*", reference, re.M))
            assert options and [each for each in options if each not in usage] == []
        settings = re.findall(r"^(\w+):", gdb.run("show jitsrc"), re.M)
    assert settings and [each for each in settings if f"`set jitsrc {each} " not in reference] == []
