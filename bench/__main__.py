"""Runs the named benchmarks, or all of them, and prints each ratio beside its target."""

import importlib
import pkgutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from . import Row

LINE = "{:<54} {:>10} {:>10}  {:<22} {:>14}  {}"


def cost(value: float, unit: str) -> str:
    if unit == "s":
        for smaller in ("ms", "us", "ns"):
            if 0 < value < 1:
                value, unit = value * 1000, smaller
    return f"{value:.3g} {unit}" if value < 1000 else f"{value:.0f} {unit}"


def ratio(row: Row) -> str:
    if row.within or not 0 < row.ours <= row.theirs:
        return f"{row.ours / row.theirs:.2f}x of it"
    return f"{row.theirs / row.ours:.1f}x {'faster' if row.unit == 's' else 'less'}"


def verdict(row: Row) -> str:
    if row.at_least:
        target, met = f"{row.at_least:g}x faster", row.ours * row.at_least <= row.theirs
    elif row.within:
        target, met = f"within {row.within:g}x", row.ours <= row.theirs * row.within
    else:
        return ""
    return f"{target}: {'met' if met else 'MISSED'}"


def discover() -> dict[str, ModuleType]:
    names = (found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = {name: importlib.import_module(f"bench.{name}") for name in names if name[0] != "_"}
    return {name: module for name, module in modules.items() if hasattr(module, "run")}


def main(wanted: list[str]) -> None:
    modules = discover()
    for name in wanted:
        if name not in modules:
            sys.exit(f"No benchmark is called {name}; choose from {', '.join(modules)}.")
    for name in wanted or modules:
        summary = (modules[name].__doc__ or "").partition("\n")[0]
        print(f"\n{name}: {summary}")
        print(LINE.format("Work", "Ours", "Theirs", "Against", "Ratio", "Target"), flush=True)
        with TemporaryDirectory() as scratch:
            for row in modules[name].run(Path(scratch)):
                costs = cost(row.ours, row.unit), cost(row.theirs, row.unit)
                line = LINE.format(row.work, *costs, row.against, ratio(row), verdict(row))
                print(line.rstrip(), flush=True)


main(sys.argv[1:])
