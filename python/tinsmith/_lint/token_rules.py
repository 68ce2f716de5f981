"""The rules that a word is enough to break."""

import re
from collections.abc import Iterator, Sequence

from .findings import Finding, Rule
from .tokens import SPACES, Token, qualifies_method, text_at

# Section 1.5.4.
MISSING_FEATURES = {
    *("dynamic_cast", "typeid", "new", "delete", "goto", "register", "thread_local"),
    *("virtual", "try", "catch", "throw"),
}
# Sections 5.1 and 4. A type or a function must follow each.
FUNCTION_KINDS = ("kernel", "vertex", "fragment")
RESERVED = (*FUNCTION_KINDS, *SPACES, "threadgroup_imageblock", "ray_data", "object_data")

# Section 2.1. A real number without a suffix is a float, and is allowed.
WIDE_LITERAL = re.compile(r"\d.*(ll|LL)[uU]?|(\d*\.|\d+[eE]|0[xX].*[pP]).*[lL]")


def is_used_as_name(tokens: Sequence[Token], index: int) -> bool:
    before, after = text_at(tokens, index - 1), text_at(tokens, index + 1)
    if before in (".", "->", "::", "struct", "class", "enum", "namespace"):
        return True
    if after.isidentifier() or after == "::" or text_at(tokens, index - 2) == "coherent":
        return False
    if tokens[index].text in FUNCTION_KINDS:
        is_attribute = after == text_at(tokens, index + 2) == "]" or (
            before == "[" and after == ","
        )
        return not is_attribute and not after == text_at(tokens, index + 2) == "["
    is_attribute = before == text_at(tokens, index - 2) == "["
    return not (is_attribute or after in ("*", "&", "&&", ">") or qualifies_method(tokens, index))


def check(tokens: Sequence[Token]) -> Iterator[Finding]:
    for index, token in enumerate(tokens):
        if token.is_internal:
            continue
        word, before = token.text, text_at(tokens, index - 1)
        if word == "double" or word == before == "long" or WIDE_LITERAL.fullmatch(word):
            yield token.finding(Rule.WIDE_TYPE, f"'{word}': MSL has no double and no long long")
        elif word in MISSING_FEATURES and (before, word) != ("=", "delete"):
            yield token.finding(Rule.CPP_FEATURE, f"MSL has no '{word}'")
        elif word in RESERVED and is_used_as_name(tokens, index):
            yield token.finding(Rule.RESERVED_WORD, f"'{word}' is a keyword of MSL")
