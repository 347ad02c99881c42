"""JIT functions and jitbreaks as text."""

from collections.abc import Iterable
from typing import Any

from .escape import printable

SWITCHES = (
    "Turn names on with node --perf-basic-prof or --perf-prof, DOTNET_PerfMapEnabled=1, "
    "IONPERF=func for SpiderMonkey, python -X perf, erl +JPperf true, or a LuaJIT built with "
    "-DLUAJIT_USE_GDBJIT; or name a file with `set jitsrc names FILE`."
)
NONE_SO_FAR = f"The program has announced no JIT functions so far. {SWITCHES}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def function_lines(functions: Iterable[tuple[str, int, int]]) -> str:
    return "".join(f"{start:#x}-{end:#x}  {printable(name)}\n" for name, start, end in functions)


def rejected(path: str, first: int, number: int) -> str:
    """`first` counts a perf map's lines, or a jitdump's records."""
    form = "a jitdump record" if path.endswith(".dump") else "`HEX-START HEX-SIZE NAME` in UTF-8"
    more = f", and {number - 1} more" if number > 1 else ""
    return f"{path}:{first}: passed over an entry that is not {form}{more}."


def _title(entry: dict[str, Any]) -> str:
    words = ["jitbreak", "-regex" * entry["regex"], "-once" * entry["once"], entry["pattern"]]
    words += ["if", entry["condition"]] if entry["condition"] else []
    return printable(" ".join(filter(None, words)))


def created(entry: dict[str, Any]) -> str:
    armed = sum(f["state"] in ("hardware", "software") for f in entry["functions"])
    state = f"{count(armed, 'function')} so far" if armed else "pending"
    return f"Breakpoint {entry['number']} ({_title(entry)}): {state}.\n"


def breakpoint_lines(entries: list[dict[str, Any]]) -> str:
    lines = []
    for entry in entries:
        state = ", disabled" if not entry["enabled"] else "" if entry["functions"] else ", pending"
        lines.append(f"{entry['number']:<4}{_title(entry)}  ({count(entry['hits'], 'hit')}{state})")
        lines += (
            f"      {f['address']}  {printable(f['name'])}  ({f['state']})"
            for f in entry["functions"]
        )
    return "".join(f"{line}\n" for line in lines) or "No jitbreaks.\n"
