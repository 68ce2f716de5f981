"""Preprocesses MSL, and cuts it into tokens that know where they came from."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import _core
from .compiler import clang
from .findings import Finding, Rule

LIBRARY = Path(__file__).parent / "include"
# Each of Apple's headers stands for the whole library.
HEADERS = "stdlib array atomic common compute geometric integer math relational simdgroup"
HEADERS += " simdgroup_matrix logging tensor cooperative_tensor texture pack matrix numeric limits"
TENSOR_OPS = "MetalPerformancePrimitives/MetalPerformancePrimitives.h"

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


def write_headers(folder: Path) -> None:
    texts = {f"metal_{name}": f'#include "{LIBRARY}/stdlib.h"\n' for name in HEADERS.split()} | {
        TENSOR_OPS: f'#include "{LIBRARY}/tensor_ops.h"\n',
        "limit_macros.h": _core.prelude_source("limit_macros.h"),
        "tinsmith/tiles.h": "#pragma once\n" + _core.shader_source("tiles/tiles.h"),
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def preprocess(
    source: str, version: int, include_folders: Sequence[Path], defines: Sequence[str]
) -> tuple[list[Token], list[Finding]]:
    with tempfile.TemporaryDirectory() as headers:
        write_headers(Path(headers))
        flags = ["-E", "-x", "c++", "-std=c++17", "-w", "-nostdinc", "-D__METAL__"]
        flags += [f"-D__METAL_VERSION__={version}", "-include", f"{LIBRARY}/built_in.h"]
        flags += [f"-I{folder}" for folder in (headers, *include_folders)]
        flags += [f"-D{each}" for each in defines]
        done = subprocess.run(
            [clang(), *flags, "-"], input=source, capture_output=True, text=True, errors="replace"
        )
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
