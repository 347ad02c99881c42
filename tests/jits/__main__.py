"""Records some cases, keeps the recording, and checks the answers."""

import argparse
import shlex
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from rig import ROOT
from rig.debugger import GdbError
from rig.record import replay_environment, rr

from .recording import Recording, build, recipes


def parse():
    parser = argparse.ArgumentParser(prog="python -m jits", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="+", help="CASE, CASE:ARGUMENT, mixed:FIRST-LAST or a group of recipes")
    add("--build", default="-O2", help="as in --build=-O0 or --build='clang -O3'")
    add("--source", action="append", default=[], help="a C++ file with the cases")
    add("--buffered", action="store_true", help="with rr's system-call buffering")
    add("--child", action="store_true", help="replay the forked child")
    add("--blame", action="store_true", help="check jitblame too")
    add("--every", action="store_true", help="ask jitsrc about every instruction")
    add("--questions", type=int, help="ask jitsrc only this many at each stop")
    add("--show", action="store_true", help="only print the right answers, and how to get there")
    return parser.parse_args()


def expand(word):
    name, _, argument = word.partition(":")
    first, _, last = argument.partition("-")
    if last.isdigit():
        return [f"{name}:{seed}" for seed in range(int(first), int(last) + 1)]
    return [recipe.case for recipe in recipes() if recipe.group == word] or [word]


def show(recording, case):
    for stop in recording.ledger.stops[case]:
        settings = [f"{name}={on}" for name, on in replay_environment(recording.trace).items()]
        print(*settings, shlex.join([rr(), "replay", *recording.rr_options, str(recording.trace)]))
        print(f"source {ROOT}/jitsrc.py\ntbreak stopped if ledger_stops == {stop.number}\ncontinue")
        print(*stop.questions, sep="\n")
        if stop.listed:
            print("jitblame {:#x},{:#x}".format(*stop.range))


def run(recording, case, options):
    began = time.monotonic()
    try:
        faults = list(recording.faults(case, options.questions, options.blame, options.every))
    except (GdbError, TimeoutError, EOFError, AssertionError) as error:
        faults = [error]
        recording.close()
    counts = Counter(type(fault).__name__.lower() if fault else "right" for fault in faults)
    print(case, dict(counts), f"{time.monotonic() - began:.1f} s", flush=True)
    for fault in list(filter(None, faults))[:2]:
        print(fault, flush=True)
    return counts


def main():
    options = parse()
    cases = [case for word in options.cases for case in expand(word)]
    program = build(options.build, *options.source)
    directory = Path(tempfile.mkdtemp(prefix="jits-"))
    totals = Counter()
    with Recording(directory, program, cases, options.buffered, in_child=options.child) as replay:
        for case in cases:
            if options.show:
                show(replay, case)
            else:
                totals += run(replay, case, options)
    print(dict(totals), "in", replay.trace)
    return bool(totals.keys() - {"right"})


sys.exit(main())
