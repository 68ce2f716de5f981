"""Preprocesses MSL, and cuts it into tokens that know where they came from."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msl_lint.findings import Finding, Rule
from support.tools import clang

LIBRARY = Path(__file__).parent / "include"
# Each of Apple's headers stands for the whole library.
HEADERS = "stdlib array atomic common compute geometric integer math relational simdgroup"
HEADERS += " simdgroup_matrix"

SPACES = ("device", "constant", "threadgroup", "thread")
QUALIFIERS = (*SPACES, "const", "volatile", "__restrict")
CLOSERS = {"(": ")", "[": "]", "<": ">", "{": "}"}

TOKEN = re.compile(
    r"""[A-Za-z_]\w* | \.?\d(?:[eEpP][+-]|[\w.'])* | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | \.\.\. | :: | -> | && | \|\| | \+\+ | -- | <<=? | [-+*/%&|^<=!]= | \S""",
    re.VERBOSE,
)


class Token(NamedTuple):
    text: str
    file: str
    line: int
    follows_space: bool
    # In Apple's library, or under `#pragma METAL internals : enable`, which lifts the rules.
    is_internal: bool

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()

    def finding(self, rule: Rule, message: str) -> Finding:
        return Finding(self.file, self.line, rule, message)


# Most lines are the library's, and come again with each source.
@functools.lru_cache(maxsize=4096)
def tokens_of(text: str, file: str, line: int, is_internal: bool) -> list[Token]:
    spaced = f" {text}"
    return [
        Token(match[0], file, line, spaced[match.start()].isspace(), is_internal)
        for match in TOKEN.finditer(text)
    ]


def tokenize(preprocessed: str) -> list[Token]:
    tokens = []
    file, line, in_internals = "", 0, False
    for text in preprocessed.splitlines():
        line += 1
        if marker := re.match(r'# (\d+) "(.*)"', text):
            file, line = marker[2], int(marker[1]) - 1
        elif switch := re.match(r"\s*#pragma METAL internals *: *(\w+)", text):
            in_internals = switch[1] == "enable"
        elif not text.lstrip().startswith("#"):
            tokens += tokens_of(text, file, line, in_internals or file.startswith(str(LIBRARY)))
    return tokens


def preprocess(
    source: str, version: int, include_folders: Sequence[Path]
) -> tuple[list[Token], list[Finding]]:
    with tempfile.TemporaryDirectory() as headers:
        for name in HEADERS.split():
            Path(headers, f"metal_{name}").write_text(f'#include "{LIBRARY}/stdlib.h"\n')
        flags = ["-E", "-x", "c++", "-std=c++14", "-w", "-nostdinc", "-D__METAL__"]
        flags += [f"-D__METAL_VERSION__={version}", "-include", f"{LIBRARY}/built_in.h"]
        flags += [f"-I{folder}" for folder in (headers, *include_folders)]
        done = subprocess.run([clang(), *flags, "-"], input=source, capture_output=True, text=True)
    errors = re.findall(r"^(.+?):(\d+):\d+: (?:fatal )?error: (.*)", done.stderr, re.MULTILINE)
    if done.returncode != 0 and not errors:
        raise RuntimeError(f"clang failed:\n{done.stderr}")
    findings = [Finding(file, int(line), Rule.COMPILE, text) for file, line, text in errors]
    return tokenize(done.stdout), findings


def text_at(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def past_qualifiers(tokens: Sequence[Token], index: int, step: int) -> int:
    while text_at(tokens, index) in QUALIFIERS:
        index += step
    return index


def partner(tokens: Sequence[Token], index: int) -> int:
    """The bracket that pairs with the one at `index`, or `index` if none does."""
    own = tokens[index].text
    step = 1 if own in CLOSERS else -1
    other = CLOSERS.get(own) or next(key for key, value in CLOSERS.items() if value == own)
    depth, place = 0, index
    while text_at(tokens, place) not in ("", ";"):
        depth += (tokens[place].text == own) - (tokens[place].text == other)
        if depth == 0:
            return place
        place += step
    return index


def qualifies_method(tokens: Sequence[Token], index: int) -> bool:
    """Whether the address space at `index` is that of `this`, as in `T get() const device {`."""
    before = text_at(tokens, past_qualifiers(tokens, index, -1))
    after = text_at(tokens, past_qualifiers(tokens, index, 1))
    return before == ")" and after in ("{", ":", ";", "=", "->")
