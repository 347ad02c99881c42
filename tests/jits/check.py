"""Compares what jitsrc and jitblame printed with a ledger's answers."""

import re

GAVE_UP = ("lost", "interrupted")


class Wrong(AssertionError):
    """A confident answer that is false."""


class Lost(AssertionError):
    """No answer, where there is one to find."""


def spelled(stack):
    """The number that the digit_N frames spell, or -1."""
    digits = [re.fullmatch(r"digit_(\d)", frame["function"] or "") for frame in stack]
    return int("".join(match[1] for match in digits if match) or "-1", 4)


def passes_through(stack, note):
    # Optimised copies of a function have a suffix, and C++ ones a scope and arguments.
    name = re.compile(rf"(^|::){re.escape(note.function)}\b")
    return bool(stack) and (
        spelled(stack) == note.spelled
        and any(name.search(f["function"] or "") and f["line"] == note.line for f in stack)
    )


def describe_stack(stack):
    frames = [f for f in stack or [] if not re.match("digit_|next_digit", f["function"] or "")]
    return " < ".join(f"{f['function']}:{f['line']}" for f in frames[:5])


def describe(result):
    lines = [f"{result['outcome']} ({result.get('reason')}) {result.get('text')}"]
    for hop in result["hops"]:
        keys = ("source", "changed", "syscall")
        extras = "".join(f" {key} {hop[key]}" for key in keys if hop.get(key))
        lines.append(f"{hop['kind']:8}{hop['address']}{extras}  {describe_stack(hop['stack'])}")
    return "\n  ".join(lines)


def _patch_fault(hops, step, size):
    if any(hop["kind"] != "patch" for hop in hops):
        return "is a patch"
    first, last = max(0, -step.offset), min(size, step.note.size - step.offset) - 1
    low, high = min(h["changed"][0] for h in hops), max(h["changed"][1] for h in hops)
    overlaps = 0 <= low <= last and first <= high < size
    if not (overlaps if step.note.loose else (low, high) == (first, last)):
        return f"patched bytes {first}-{last}"
    return None


def _step_fault(hops, step, size):
    """What is wrong with `hops` as an account of one step, if anything."""
    note, last = step.note, hops[-1]
    if note.kind == "patch":
        return _patch_fault(hops, step, size)
    if last["kind"] != note.kind:
        return f"is a hop of kind {note.kind}"
    if note.kind == "syscall":
        return None if last["syscall"].startswith(note.detail) else f"is {note.detail}"
    if not any(hop["kind"] != "patch" and int(hop["address"], 16) == step.address for hop in hops):
        return f"wrote at {step.address:#x}"
    if step.source and int(last["source"] or "0", 16) != step.source:
        return f"read from {step.source:#x}"
    return None


def _hops_fault(result, answer, buffered):
    hops = list(result["hops"])
    for number, step in enumerate(answer.steps, 1):
        mine = []
        while hops and hops[0]["kind"] != "value" and (not mine or step.note.loose):
            if mine and step.note.kind == "copy" and hops[0]["kind"] == "emit":
                break
            # Neither the kernel's work nor a buffered call need have a stack.
            excused = buffered and hops[0]["kind"] == step.note.kind == "syscall"
            if not (excused or passes_through(hops[0]["stack"], step.note)):
                break
            mine.append(hops.pop(0))
        if not mine:
            return f"step {number} is missing, or another hop is in its place"
        if fault := _step_fault(mine, step, answer.size):
            return f"step {number} {fault}"
    if any(hop["kind"] != "value" for hop in hops) or (hops and not answer.values):
        return "there are hops to spare"
    return _values_fault(hops, answer.values)


def _values_fault(hops, values):
    def within(hop, note):
        return any(frame["function"] == note.function for frame in hop["stack"])

    remaining = iter(hops)
    for note in values:
        if not any(within(hop, note) for hop in remaining):
            return f"no value hop is in {note.function}"
    if values and not within(hops[-1], values[-1]):
        return f"the value was computed in {values[-1].function}"
    return None


def check_jitsrc(result, answer, buffered=False):
    def report(fault):
        return f"{fault}\nwanted {answer}\ngot {describe(result)}"

    if result["outcome"] in GAVE_UP:
        if any(hop["kind"] == "emit" for hop in result["hops"]):
            raise Wrong(report("only `emitted` has an emit hop"))
        raise Lost(report("gave up"))
    if (result["outcome"], int(result["address"], 16)) != (answer.outcome, answer.address):
        raise Wrong(report("the outcome differs"))
    if fault := _hops_fault(result, answer, buffered):
        raise Wrong(report(fault))
    if answer.outcome == "file":
        name, offset = answer.origin.note.detail, answer.origin.source
        if name not in result["reason"] or not re.search(
            rf"\b({offset}|{offset:#x})\b", result["reason"]
        ):
            raise Wrong(report(f"the reason should have {name} and {offset:#x}"))


def _line_fault(line, answer):
    if line["outcome"] != answer.outcome:
        return "the outcome differs"
    if len(line["bytes"]) != 2 * answer.size:
        return f"it has {answer.size} bytes"
    if answer.outcome == "emitted" and not passes_through(line["emitter"], answer.steps[-1].note):
        return "the emitter differs"
    if answer.outcome != "emitted" and line["emitter"] is not None:
        return "it has no emitter"
    stacks = line["patches"]
    for step in answer.steps:
        mine = [stack for stack in stacks if passes_through(stack, step.note)]
        if step.note.kind == "patch" and not mine:
            return f"the patch in {step.note.function} is missing"
        if step.note.kind == "patch" or (step.note.kind == "emit" and step.note.loose):
            stacks = (
                [s for s in stacks if s not in mine] if step.note.loose else _less(stacks, mine)
            )
    return "there are patches to spare" if stacks else None


def _less(stacks, mine):
    index = stacks.index(mine[0])
    return stacks[:index] + stacks[index + 1 :]


def check_blamed(line, answer):
    """`line` is one of jitblame's instructions, or None if it listed none at that address."""
    if line is None:
        raise Wrong(f"jitblame has no instruction at {answer.address:#x}")
    patches = "".join(f"\n  patch   {describe_stack(stack)}" for stack in line["patches"])
    got = f"{line['outcome']} {line['text']}{patches}\n  emit    {describe_stack(line['emitter'])}"
    if line["outcome"] in GAVE_UP:
        raise Lost(f"jitblame gave up\nwanted {answer}\ngot {got}")
    if fault := _line_fault(line, answer):
        raise Wrong(f"jitblame: {fault}\nwanted {answer}\ngot {got}")
