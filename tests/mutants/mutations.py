"""Lists the small slips that can be made in a C++ file.

It reads the text alone, and relies on clang-format, which puts spaces around binary operators and
nowhere else. A change that does not compile is found out later, and does not count.
"""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from typing import Iterator

OPERATORS = {
    "==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
    "+": "-", "-": "+", "*": "/", "/": "*", "+=": "-=", "-=": "+=", "<<": ">>", ">>": "<<",
    "&": "|", "|": "&", "|=": "&=", "&=": "|=",
}
# Words that are easily taken for each other inside a name.
OPPOSITES = [
    ("local", "remote"), ("source", "destination"), ("slid", "dlid"), ("sgid", "dgid"),
    ("primary", "alternate"), ("first", "last"), ("front", "back"), ("min", "max"),
    ("responder_resources", "initiator_depth"), ("from", "to"), ("low", "high"),
]
NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?\*/|^#[^\n]*|R"\(.*?\)"|"(?:\\.|[^"\\\n])*"|(?<!\w)\'(?:\\.|[^\'\\\n])+\'',
    re.DOTALL | re.MULTILINE)
# To change a check would kill a mutant for nothing, and a reservation shows only in speed.
NOT_MUTATED = re.compile(r"\b(?:WEFT_CHECK|static_assert)\(|^ +[\w.>-]+\.reserve\(", re.MULTILINE)
# A call, an assignment, an increment or an `if`, at the start of a line. No declaration looks so.
STATEMENT = re.compile(
    r"^ +(if \(|(?:\+\+|--)\w|(?!return\b|WEFT_ASSIGN|\.)[\w.:>*\[\]-]+(?:\(| [-+|&]?= ))",
    re.MULTILINE)

Edit = tuple[str, int, int, str]  # Its kind, the span that it replaces, and the new text.


@dataclass(frozen=True)
class Mutation:
    name: str  # It stays the same while other lines of the file change.
    source: str
    line: int
    kind: str
    start: int
    end: int
    replacement: str

    def apply(self, text: str) -> str:
        return text[:self.start] + self.replacement + text[self.end:]

    def describe(self, text: str) -> str:
        """Returns its line, with the change as [old -> new]."""
        before = text[text.rfind("\n", 0, self.start) + 1:self.start]
        after = text[self.end:].partition("\n")[0]
        change = f"{before}[{text[self.start:self.end]} -> {self.replacement}]{after}"
        return " ".join(change.split())


def statement_end(code: str, start: int) -> int | None:
    """Returns where the statement at `start` ends, or None if it has a block or is none."""
    depth = 0
    for at in range(start, len(code)):
        if code[at] == "{" and depth == 0 and code[at - 1] == " " and code[at - 2] != "=":
            return None
        depth += (code[at] in "([{") - (code[at] in ")]}")
        if depth < 0:
            return None
        if depth == 0 and code[at] == ";":
            return at + 1
    return None


def code_of(text: str) -> str:
    """Returns `text` with blanks for comments, literal text and what is never mutated."""
    code = NOT_CODE.sub(
        lambda found: re.sub(r"[^\n]", '"' if found[0][0] in "R\"'" else " ", found[0]), text)
    for check in NOT_MUTATED.finditer(code):
        end = statement_end(code, check.start()) or check.end()
        code = code[:check.start()] + re.sub(r"[^\n]", " ", code[check.start():end]) + code[end:]
    return code


def changed_operators(code: str) -> Iterator[Edit]:
    for found in re.finditer(r'(?<=[^"\s] )[-+*/<>=!&|]+(?=\s+[^"\s])', code):
        if found[0] in OPERATORS:
            yield "operator", found.start(), found.end(), OPERATORS[found[0]]
    for found in re.finditer(r"!(?=[\w(*])", code):
        yield "operator", found.start(), found.end(), ""


def changed_constants(code: str) -> Iterator[Edit]:
    for found in re.finditer(r"(?<![\w.'])(?:0x[0-9a-f']+|[0-9][0-9']*)(?![0-9a-f'.x])", code):
        digits = found[0].replace("'", "")
        larger = hex(int(digits, 16) + 1) if digits.startswith("0x") else str(int(digits) + 1)
        yield "constant", found.start(), found.end(), larger
    for found in re.finditer(r"\b(?:true|false)\b", code):
        yield "constant", found.start(), found.end(), "false" if found[0] == "true" else "true"


def changed_arguments(code: str) -> Iterator[Edit]:
    """Yields a name in the place of its opposite, and an enumerator in the place of the next."""
    names = set(re.findall(r"\w+", code)) | {"min", "max", "front", "back"}
    for found in re.finditer(r"(?<=[.(:>])\w+|(?<=[,=] )\w+", code):
        for old, new in [*OPPOSITES, *(pair[::-1] for pair in OPPOSITES)]:
            other = re.sub(rf"(?<![^_]){old}(?![^_])", new, found[0]) if old in found[0] else ""
            if other != found[0] and other in names:
                yield "argument", found.start(), found.end(), other
    enumerators = list(re.finditer(r"\b([A-Z]\w*)::(k[A-Z]\w*)\b(?!:)", code))
    for found in enumerators:
        kin = sorted({other[2] for other in enumerators if other[1] == found[1]})
        if len(kin) > 1:
            yield "argument", found.start(2), found.end(2), kin[kin.index(found[2]) - 1]


def dropped_statements(code: str) -> Iterator[Edit]:
    for found in STATEMENT.finditer(code):
        end = statement_end(code, found.start(1))
        if end is not None and code[:found.start()].rstrip().endswith((";", "{", "}", ")")):
            yield "statement", found.start(1), end, ";"


def mutations_of(source: str, text: str) -> Iterator[Mutation]:
    code = code_of(text)
    lines = text.split("\n")
    seen: Counter[str] = Counter()
    for finder in (changed_operators, changed_constants, changed_arguments, dropped_statements):
        for kind, start, end, replacement in finder(code):
            line = text.count("\n", 0, start)
            key = f"{source} {lines[line].strip()} {text[start:end]} {replacement}"
            seen[key] += 1
            name = hashlib.sha256(f"{key} {seen[key]}".encode()).hexdigest()[:10]
            yield Mutation(name, source, line + 1, kind, start, end, replacement)
