"""Picks out of support.metal, and the ops' functors, the definitions that a kernel uses."""

from __future__ import annotations

import re
from importlib import resources

from .. import _core

_WORD = re.compile(r"\w+")
_DEFINITION = re.compile(
    r"^(?:(?:struct|using) (?:alignas\S* )?(?!namespace)(\w+)|inline [^(]*?(\w+)\()", re.MULTILINE
)

_TEXT = "\n\n".join(
    [
        *map(_core.shader_source, ["lib/values.h", "lib/elementwise.h"]),
        resources.files(__package__).joinpath("support.metal").read_text(encoding="utf-8"),
    ]
)
_PARAGRAPHS = [
    (match[1] or match[2], paragraph.strip())
    for paragraph in _TEXT.split("\n\n")
    if (match := _DEFINITION.search(paragraph))
]

DEFINED = frozenset(name for name, _ in _PARAGRAPHS)
CALL_THAT_CAN_FAULT = re.compile(
    r"\b(across_threadgroup|load_chunk|store_chunk|update_atomically)(?=<)"
)


def definition_of(name: str) -> str:
    return dict(_PARAGRAPHS)[name]


def needed_by(code: str) -> list[str]:
    words, needed = set(_WORD.findall(code)), []
    for name, paragraph in reversed(_PARAGRAPHS):
        if name in words:
            needed.append(paragraph)
            words.update(_WORD.findall(re.sub("//.*", "", paragraph)))
    return needed[::-1]
