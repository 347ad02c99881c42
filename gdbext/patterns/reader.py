"""Splits the text of a patterns.conf into entries, so that a bad one cannot hide the others."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

MAX_HOPS = 1000
MAX_ENTRY_CHARACTERS = 16384
MAX_NESTING = 8


class Pattern(NamedTuple):
    base_name: str
    hops: int
    func_name: str
    source_var: str
    dest_var: str


FORM = f"({', '.join(Pattern._fields)})"

# What may lie between entries. The list around them is there when a script's table is pasted whole.
FILLER = re.compile(r"[\s,\[\]]+|#.*|\w+[ \t]*=[ \t]*\[")
TOKEN = re.compile(
    r"""\#.*|[()]|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}"""
    r"""|"(?:[^"\\\n]|\\[\s\S])*"|'(?:[^'\\\n]|\\[\s\S])*'|["']"""
)
LINE_THAT_OPENS = re.compile(r"\n[^\S\n]*(?=\()")


def find_end(text: str, start: int) -> int:
    """Where the parenthesis at `start` is closed."""
    depth = 0
    for token in TOKEN.finditer(text, start, start + MAX_ENTRY_CHARACTERS):
        if token[0] in ('"', "'") and len(text) <= start + MAX_ENTRY_CHARACTERS:
            raise ValueError(f"a string is not closed; add the missing {token[0]}")
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
        if depth > MAX_NESTING:
            break
    raise ValueError(f"the ( is not closed within {MAX_ENTRY_CHARACTERS} characters; add the )")


def parse(entry: str) -> Pattern:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # "\(" is as good as r"\(", but Python warns of it.
            fields = ast.literal_eval(entry)
    except SyntaxError as error:
        raise ValueError(f"{error.msg.partition('. ')[0]}; write {FORM}") from None
    except (ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError("only quoted strings and a number are allowed in an entry") from None
    count = len(fields) if isinstance(fields, tuple) else 1
    if count != len(Pattern._fields):
        raise ValueError(f"expected 5 fields, found {count}; write {FORM}")
    for name, field in zip(Pattern._fields, fields, strict=True):
        if name == "hops":
            if type(field) is not int or not 0 <= field <= MAX_HOPS:
                raise ValueError(f"hops must be a whole number from 0 to {MAX_HOPS}, unquoted")
        elif not isinstance(field, str):
            raise ValueError(f"{name} must be a quoted string")
        elif name.endswith("_var") and not (
            field.strip() and " ".join(field.split()).isprintable()
        ):
            raise ValueError(f'{name} must be a gdb expression, or "0" for a patch')
    base, hops, function, source, dest = fields
    return Pattern(base, hops, function, source.strip(), dest.strip())


def entries(text: str) -> Iterator[tuple[int, Pattern | str]]:
    """Each entry's first line, with its pattern or else what is wrong with it."""
    position, line = 0, 1
    while position < len(text):
        if filler := FILLER.match(text, position):
            end = filler.end()
        else:
            end = len(text)
            try:
                if text[position] != "(":
                    raise ValueError(f"expected ( or #; write {FORM}")
                end = find_end(text, position)
                yield line, parse(text[position:end])
            except ValueError as cause:
                yield line, str(cause)
                # The fault may be in its parentheses, so it may have swallowed good entries.
                if following := LINE_THAT_OPENS.search(text, position, end):
                    end = following.end()
        line += text.count("\n", position, end)
        position = end
