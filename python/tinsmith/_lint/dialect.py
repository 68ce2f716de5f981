"""Respells MSL as C++ in which clang keeps the address spaces apart.

Clang's SYCL mode has named address spaces that all convert to the unnamed one, which plays `thread`
here. A struct can so be copied out of any of them, as in MSL. The tree shows each such conversion,
and the rules refuse those that are more than a copy.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from .tokens import SPACES, Token, partner, past_qualifiers, qualifies_method, text_at

# The name of each space in clang's attributes and types, after "opencl_" and "__".
CLANG_SPACES = {"device": "global_device", "constant": "global_host", "threadgroup": "local"}
CPP_ATTRIBUTES = ("clang", "gnu", "maybe_unused", "nodiscard", "fallthrough", "deprecated")
TAKE_PLAIN_STRINGS = ("static_assert", "host_name", "deprecated")
REAL = re.compile(r"((?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][+-]?\d+)?|0[xX].*[pP][+-]?\d+)(\w*)")
REAL_SPELLINGS = {"": "{}f", "h": "{}f16", "bf": "bfloat({}f)"}


def in_msl_terms(message: str) -> str:
    for space, name in CLANG_SPACES.items():
        message = message.replace(f"__{name}", space)
    return message.replace("_Float16", "half").replace("__bf16", "bfloat")


class Unit:
    """The C++ text is one line, so that a column in clang's output is enough to find a token."""

    def __init__(self, tokens: Sequence[Token], version: int) -> None:
        standard = f"-std=c++{17 if version >= 400 else 14}"
        self.flags = (standard, "-target", "arm64-apple-macos14", "-Xclang", "-fsycl-is-device")
        self.tokens = tokens
        respell = functools.cache(self._respell)
        self._spellings = [respell(token.text) for token in tokens]
        self._classes = {name for word, name in self._pairs() if word in ("struct", "class")}
        for index, token in enumerate(tokens):
            if token.text == "coherent" and version >= 320:
                end = partner(tokens, index + 1) if text_at(tokens, index + 1) == "(" else index
                self._spellings[index : end + 1] = [""] * (end + 1 - index)
            elif not self._spellings[index]:
                continue
            elif token.text in SPACES and qualifies_method(tokens, index):
                self._respell_method_space(index)
            elif token.text in SPACES and text_at(tokens, index + 1) != "(":
                self._respell_space(index)
            elif token.text.startswith('"') and not token.is_internal:
                self._respell_string(index)
            elif token.text == "[" and text_at(tokens, index + 1) == "[":
                self._respell_attributes(index)
        pieces = [
            " " * token.follows_space + spelling
            for token, spelling in zip(tokens, self._spellings, strict=True)
        ]
        self.text = "".join(pieces)
        self._ends = list(itertools.accumulate(len(piece.encode()) for piece in pieces))

    def index_at(self, column: int) -> int:
        return min(bisect.bisect_left(self._ends, column), len(self.tokens) - 1)

    def token_at(self, column: int) -> Token:
        return self.tokens[self.index_at(column)]

    def _respell(self, word: str) -> str:
        if word == "kernel":
            return '__attribute__((annotate("kernel")))'
        if word == "LINT_SWIZZLES":
            return "".join(self._swizzles())
        if (real := REAL.fullmatch(word)) and real[2].lower() in REAL_SPELLINGS:
            return REAL_SPELLINGS[real[2].lower()].format(real[1])
        return word

    def _respell_method_space(self, index: int) -> None:
        """C++ can't overload on the space of `this`.

        Conditions tell such overloads apart and rank them. The rules look at the object's space.
        """
        space = self.tokens[index].text
        name = self.tokens[partner(self.tokens, past_qualifiers(self.tokens, index, -1)) - 1].text
        is_const = space == "constant" and name not in self._classes
        if text_at(self.tokens, index + 1) == "const":
            self._spellings[index + 1], is_const = "", True
        conditions = ", ".join(['enable_if(true, "")'] * (1 + SPACES.index(space)))
        self._spellings[index] = f"{'const' * is_const} __attribute__(({conditions}))"

    def _respell_space(self, index: int) -> None:
        space = self.tokens[index].text
        if space == "thread":
            self._spellings[index] = " "
            return
        spelling = (
            f"{'const ' * (space == 'constant')}__attribute__((opencl_{CLANG_SPACES[space]}))"
        )
        start, end = self._words_round(index)
        opening, closing = text_at(self.tokens, start - 1), text_at(self.tokens, end)
        is_alias = any(token.text == "typedef" for token in self.tokens[start:end])
        if opening in ("(", ",") and closing == "[" != text_at(self.tokens, end + 1):
            # Clang takes the space of an array parameter for that of the parameter itself.
            last = partner(self.tokens, end)
            self._spellings[end - 1] = f"(*{self.tokens[end - 1].text})"
            self._spellings[end : last + 1] = [""] * (last + 1 - end)
        elif space == "threadgroup" and opening in ";{}" and closing in "[;,=" and not is_alias:
            # It also gives no automatic variable a space.
            spelling = f"static {spelling}"
        self._spellings[index] = spelling

    def _respell_string(self, index: int) -> None:
        """A string that is passed to a function lies in constant memory."""
        opening = index
        while (word := text_at(self.tokens, opening)) not in ("(", ";", ""):
            opening = (partner(self.tokens, opening) if word == ")" else opening) - 1
        if word == "(" and self.tokens[opening - 1].text not in TAKE_PLAIN_STRINGS:
            pointer = f"(const __attribute__((opencl_{CLANG_SPACES['constant']})) char*)nullptr"
            self._spellings[index] = "" if self.tokens[index - 1].text[0] == '"' else pointer

    def _words_round(self, index: int) -> tuple[int, int]:
        """The range of the type and name that `index` is in, up to any `*` or `&`."""
        start = end = index
        while self.tokens[start - 1].is_name:
            start -= 1
        while (word := text_at(self.tokens, end)) in ("::", "<") or word.isidentifier():
            if word in ("decltype", "alignas"):
                end = partner(self.tokens, end + 1)
            end = 1 + (partner(self.tokens, end) if word == "<" else end)
        return start, end

    def _pairs(self) -> Iterator[tuple[str, str]]:
        return itertools.pairwise(token.text for token in self.tokens)

    def _respell_attributes(self, start: int) -> None:
        """[[buffer(N)]] becomes annotate("buffer", N), whose argument clang evaluates."""
        if text_at(self.tokens, start + 2) in CPP_ATTRIBUTES:
            return
        end = max(partner(self.tokens, start), start + 1)
        self._spellings[start : start + 2] = " __attribute__(", "("
        self._spellings[end - 1 : end + 1] = ")", ") "
        if (self.tokens[start + 2].text, text_at(self.tokens, end + 1)) == (
            "function_constant",
            ";",
        ):
            self._spellings[end] += "= {}"  # The host gives the value.
        index = start + 2
        while index < end - 1:
            name = self.tokens[index].text
            if text_at(self.tokens, index + 1) == "(":
                self._spellings[index : index + 2] = f'annotate("{name}"', ","
                index = max(partner(self.tokens, index + 1), index + 1)
            else:
                self._spellings[index] = f'annotate("{name}")'
            index += 2

    def _swizzles(self) -> Iterator[str]:
        """Declares those that the source uses. They are static so as to take no room."""
        members = {name for word, name in self._pairs() if word in (".", "->")}
        for name in sorted(members):
            if re.fullmatch("[xyzw]{2,4}|[rgba]{2,4}|[rgba]", name):
                yield f"static {'T' if len(name) == 1 else f'vec<T, {len(name)}>'} {name};"
