"""Gives each of clang's errors the rule that it comes from."""

import re
from collections.abc import Iterator

from .dialect import Unit, in_msl_terms
from .findings import Finding, Rule

DIAGNOSTIC = re.compile(r"^<stdin>:1:(\d+): (?:fatal )?(error|note): (.*)", re.MULTILINE)
# MSL allows these and clang does not: a cast between half and bfloat (section 2.23), and a choice
# between like vectors in two spaces (3.1).
ONLY_CLANG_REFUSES = re.compile(
    r"cast from .*\b(half|bfloat)'\)? to .*\b(half|bfloat)'\)? is not"
    r"|incompatible operand types .*(vec<[^']*>)'.* and .*\3'"
)
SIXTEEN_BIT = re.compile(r"'half'.*'bfloat'|'bfloat'.*'half'")
VECTOR = r"'(const |device |constant |threadgroup )*(metal::)?vec<[^']*>'"
SPACED = r"'(const |volatile )*(device|constant|threadgroup) "

# The first pattern that an error matches gives the rule, else the first that its notes match.
PATTERNS = (
    (Rule.SIMD_TYPE, r"no matching function for call to '(simd|quad)_|simdgroup_matrix holds"),
    (
        Rule.VECTOR_CONVERSION,
        rf"(conversion from|convertible|operands|incompatible type).*{VECTOR}",
    ),
    (Rule.PROGRAM_SCOPE, r"default initialization of an object of const type 'const constant"),
    (Rule.ADDRESS_SPACE, r"address space"),
    (
        Rule.ADDRESS_SPACE,
        rf"(assign|cannot initialize|operand|cast|conversion|match|deduced type|bind).*{SPACED}",
    ),
)


def rule_of(error: str, notes: list[str]) -> Rule:
    if SIXTEEN_BIT.search(error):
        return Rule.BFLOAT_CONVERSION
    for text in (error, "\n".join(notes)):
        for rule, pattern in PATTERNS:
            if re.search(pattern, text):
                return rule
    return Rule.COMPILE


def classify(unit: Unit, log: str) -> Iterator[Finding]:
    groups: list[list[tuple[int, str]]] = []
    for column, level, message in DIAGNOSTIC.findall(log):
        if level == "error":
            groups.append([])
        groups[-1].append((int(column), in_msl_terms(message)))
    if log and not groups:
        raise RuntimeError(f"clang failed:\n{log}")
    given_up: set[str] = set()
    for group in groups:
        error, *notes = (message for _, message in group)
        instances = [note for note in notes if note.startswith("in instantiation")]
        callee = re.search(r"no matching .*function for call to '(\w+)'", error)
        if ONLY_CLANG_REFUSES.search(error) or (callee and callee[1] in given_up):
            # Clang drops the instance that holds it, and then finds no match for its callers.
            given_up.update(re.findall(r"(\w+)[<']", "".join(instances[:1])))
            continue
        # An error inside the library is blamed on the code that instantiated it.
        places = [unit.token_at(column) for column, _ in group]
        token = next((place for place in places if not place.is_internal), places[0])
        reasons = [note for note in notes if note not in instances]
        yield token.finding(rule_of(error, reasons), ", ".join([error, *instances[-1:]]))
