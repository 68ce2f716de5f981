"""The rules for a kernel's signature."""

import re
from collections.abc import Iterator

from .dialect import in_msl_terms
from .findings import Rule
from .tree import Node

Fault = tuple[Node, Rule, str]

BUFFER_SLOTS = 31

# Table 5.8 and the notes under it.
GRID = ("thread_position_in_grid", "threads_per_grid")
MEMBERS = (
    "thread_position_in_threadgroup",
    "threads_per_threadgroup",
    "dispatch_threads_per_threadgroup",
)
POSITIONS = (*GRID, *MEMBERS, "threadgroup_position_in_grid", "threadgroups_per_grid")
SIMD_COUNTS = (
    *("thread_index_in_simdgroup", "threads_per_simdgroup", "thread_execution_width"),
    *("simdgroup_index_in_threadgroup", "quadgroup_index_in_threadgroup"),
    *("simdgroups_per_threadgroup", "dispatch_simdgroups_per_threadgroup"),
    *("quadgroups_per_threadgroup", "dispatch_quadgroups_per_threadgroup"),
)
VECTORS = (*POSITIONS, "grid_origin", "grid_size")
SCALARS = (*SIMD_COUNTS, "thread_index_in_threadgroup", "thread_index_in_quadgroup")
INPUT_TYPE = re.compile(r"unsigned (short|int)|(?:metal::)?vec<unsigned (short|int), ([23])>")

# Section 5.2.1: the spaces that a parameter with each attribute may point into.
BINDINGS = {"buffer": ("device", "constant"), "threadgroup": ("threadgroup",)}


def attributes(node: Node) -> dict[str, int | None]:
    """Each MSL attribute of a declaration, with its argument if that is a known integer."""
    found = {}
    for child in node.children:
        if child.kind == "AnnotateAttr":
            values = (re.fullmatch(r"value: Int (-?\d+)", part.text) for part in child.walk())
            value = next(filter(None, values), None)
            found[child.text.split('"')[1]] = int(value[1]) if value else None
    return found


def outer_type(node: Node) -> str:
    """The node's type without template arguments."""
    spelling, count = in_msl_terms(node.type), 1
    while count:
        spelling, count = re.subn(r"<[^<>]*>", "", spelling)
    return spelling


def space_of(node: Node) -> str:
    """Of the object, or of what a pointer or reference leads to."""
    match = re.search(r"\b(device|constant|threadgroup) ", outer_type(node))
    return match[1] if match else "thread"


def is_indirect(node: Node) -> bool:
    return re.search(r"[*&]", outer_type(node)) is not None


def check_bindings(parameters: list[Node]) -> Iterator[Fault]:
    taken = set()
    for parameter in parameters:
        own, space = attributes(parameter), space_of(parameter)
        if is_indirect(parameter) and space == "thread":
            yield parameter, Rule.ADDRESS_SPACE, "a kernel takes no pointer to thread memory"
            continue
        is_resource = re.search(r"texture2d|\b(sampler|tensor)\b", outer_type(parameter))
        if not (is_indirect(parameter) or is_resource or own.keys() & {*VECTORS, *SCALARS}):
            yield parameter, Rule.ATTRIBUTE, "a kernel takes by value only resources and its inputs"
        for name in own.keys() & BINDINGS:
            index = own[name]
            if space not in BINDINGS[name] and not (is_resource and is_resource[0] == "tensor"):
                yield parameter, Rule.ATTRIBUTE, f"[[{name}]] can't be in {space} memory"
            if index is None or not 0 <= index < BUFFER_SLOTS:
                yield parameter, Rule.BUFFER_INDEX, f"an index goes from 0 to {BUFFER_SLOTS - 1}"
            elif (name, index) in taken and "function_constant" not in own:
                yield parameter, Rule.BUFFER_INDEX, f"[[{name}({index})]] is used twice"
            taken.add((name, index))


def check_inputs(parameters: list[Node]) -> Iterator[Fault]:
    inputs: dict[str, tuple[str, int]] = {}
    for parameter in parameters:
        for name in attributes(parameter).keys() & {*VECTORS, *SCALARS}:
            match = INPUT_TYPE.fullmatch(parameter.type.removeprefix("const "))
            if match is None or (name in SCALARS and match[3]):
                yield parameter, Rule.ATTRIBUTE, f"[[{name}]] can't be a {parameter.type}"
                continue
            if name in inputs:
                yield parameter, Rule.ATTRIBUTE, f"[[{name}]] is used twice"
            element, width = inputs[name] = match[1] or match[2], int(match[3] or 1)
            for other, (other_element, other_width) in inputs.items():
                pair = {name, other}
                one_type = any(pair <= set(group) for group in (GRID, MEMBERS, SIMD_COUNTS))
                if (one_type and element != other_element) or (
                    pair <= set(POSITIONS) and width != other_width
                ):
                    yield parameter, Rule.ATTRIBUTE, f"[[{name}]] does not match [[{other}]]"
            position, index = inputs.get(MEMBERS[0]), inputs.get("thread_index_in_threadgroup")
            if position and index and (position[0], index[0]) == ("int", "short"):
                yield parameter, Rule.ATTRIBUTE, "a uint position needs a uint thread index"


def check(kernel: Node) -> Iterator[Fault]:
    if not kernel.type.startswith("void ("):
        yield kernel, Rule.ATTRIBUTE, "a kernel returns void"
    parameters = [child for child in kernel.children if child.kind == "ParmVarDecl"]
    yield from check_bindings(parameters)
    yield from check_inputs(parameters)
