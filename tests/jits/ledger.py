"""Works out the right answers from the notes that a small JIT printed (see ledger.h)."""

from dataclasses import dataclass, field


@dataclass
class Note:
    number: int
    kind: str
    function: str
    detail: str
    line: int
    thread: int
    spelled: int
    loose: int
    address: int
    source: int
    size: int
    # The same two addresses, with those in a shared view replaced by their place in its object.
    place: int = 0
    source_place: int = 0


@dataclass
class Step:
    """A note that is part of an instruction's history. `offset` is the instruction's in it."""

    note: Note
    offset: int

    @property
    def address(self):
        return self.note.address + self.offset

    @property
    def source(self):
        return self.note.source + self.offset if self.note.source else None

    def __str__(self):
        note = self.note
        source = f" from {self.source:#x}" if self.source else ""
        words = f"{note.kind:8}{self.address:#x}{source}  {note.function}:{note.line} {note.detail}"
        return f"{words} (ledger_step {note.number}{', loose' if note.loose else ''})"


@dataclass
class Answer:
    """What a search must find. `steps` are newest first."""

    address: int
    size: int
    options: str
    outcome: str
    steps: list
    values: list = field(default_factory=list)
    origin: Step | None = None

    @property
    def command(self):
        return " ".join(["jitsrc", "-json", *self.options.split(), hex(self.address)])

    @property
    def shape(self):
        return [self.outcome, *(step.note.kind for step in self.steps)]

    def __str__(self):
        values = [f"value   {note.function}" for note in self.values]
        return "\n  ".join([f"{self.command}: {self.outcome}", *map(str, self.steps), *values])


@dataclass
class Stop:
    """A call of `stopped`, with the questions for it and the instructions of its function."""

    number: int
    pc: int
    counter: int
    thread: int
    questions: list
    listed: list

    @property
    def range(self):
        return self.listed[0].address, self.listed[-1].address + self.listed[-1].size


ENDINGS = {"emit": "emitted", "syscall": "kernel"}
BEGINNINGS = {"fresh": "unwritten", "file": "file"}


class Ledger:
    def __init__(self, output):
        rows = [line.split("\t")[1:] for line in output.splitlines() if line.startswith("note\t")]
        self.notes = [Note(i, *row[:3], *map(int, row[3:])) for i, row in enumerate(rows)]
        self.step_address = self.notes[0].address
        self._place_notes()
        self.stops = self._stops_by_case()

    def _place_notes(self):
        objects, mappings = {}, []

        def place(address):
            for start, end, shift in reversed(mappings):
                if start <= address < end:
                    return address + shift
            return address

        for note in self.notes:
            span = note.address, note.address + note.size
            if note.kind == "view":
                base = objects.setdefault(note.detail, len(objects) + 1 << 64)
                mappings.append((*span, base + note.source - note.address))
            elif note.kind in BEGINNINGS or note.kind == "unmapped":
                mappings.append((*span, 0))
            note.place, note.source_place = place(note.address), place(note.source)

    def _stops_by_case(self):
        cases, questions, listed, values = {}, [], [], []
        for note in self.notes:
            if note.kind == "case":
                stops = cases[note.detail] = []
            elif note.kind == "value":
                values.insert(0, note)
            elif note.kind == "ask":
                questions.append(self._answer(note))
                questions[-1].values, values = values, []
            elif note.kind == "listed":
                listed.append(self._answer(note))
            elif note.kind == "stop":
                listed.sort(key=lambda answer: answer.address)
                where = note.size, note.address, note.source, note.thread
                stops.append(Stop(*where, questions, listed))
                questions, listed = [], []
        return cases

    def _answer(self, question):
        answer = Answer(question.address, question.size, question.detail, "", [])
        place = question.place
        for note in reversed(self.notes[: question.number]):
            step = Step(note, place - note.place)
            if note.kind == "patch" and -question.size < step.offset < note.size:
                answer.steps.append(step)
            elif not 0 <= step.offset < note.size:
                continue
            elif note.kind == "copy":
                answer.steps.append(step)
                place = note.source_place + step.offset
            elif note.kind in ENDINGS:
                answer.steps.append(step)
                answer.outcome = ENDINGS[note.kind]
                return answer
            elif note.kind in BEGINNINGS:
                answer.outcome, answer.origin = BEGINNINGS[note.kind], step
                return answer
        raise ValueError(f"The ledger does not say where {question.address:#x} came from.")
