"""One variant of a kernel as an MSL source file: its helpers, its parameters and itself."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import NamedTuple

from .._errors import CompileError
from . import formulas, limits, support, threads, tiles
from .arguments import Interface
from .body import Body, Line, render
from .names import Names, ascii_name
from .refusal import Refusal
from .source import Source
from .statements import Statements
from .values import NONE, ZERO, Array, Binds, Scalar, Tuple, Type, Value, parts, scalar
from .variables import Knowledge


class _Function(NamedTuple):
    name: str
    source: Source
    body: Body
    parameters: list[str]
    """The declarations of those that Python names."""
    returned: Value
    results: list[Type]


class Unit:
    def __init__(self, source: Source, interface: Interface, is_checked: bool) -> None:
        self.watched: dict[Hashable, tuple[Callable[[], object], object]] = {}
        self._interface, self._is_checked = interface, is_checked
        self._budget = limits.Budget()
        self._sources: dict[FunctionType, Source] = {}
        self._helpers: dict[Hashable, _Function] = {}
        self._callers: list[FunctionType] = []
        stem = ascii_name(source.name).removesuffix("_kernel")
        try:
            self._kernel = self._translate(f"{stem}_kernel", source, interface.values)
        except RecursionError:
            raise source.error(None, "the call stack is too deep to compile this here") from None
        self.name = self._kernel.name
        self.chunked = self._kernel.body.chunked
        self.written = self._kernel.body.written
        self.team = self._kernel.body.team
        self.tile_bytes = self._kernel.body.tile_pages * tiles.PAGE_BYTES

    def text(self, with_places: bool) -> str:
        by_name = {helper.name: helper for helper in self._helpers.values()}
        helpers = [self._helper_lines(by_name[name]) for name in self._kernel.body.helpers]
        functions = [*helpers, self._kernel_lines()]
        if with_places:
            functions = _with_support_at_each_call(functions)
        struct = self._interface.struct()
        needed = support.needed_by(struct + " ".join(line.text for f in functions for line in f))
        header = "tinsmith/tiles.h" if self.team else "metal_stdlib"
        opening = f"#include <{header}>\nusing namespace metal;"
        rendered = (render(each, with_places) for each in functions)
        return "\n\n".join([opening, *needed, struct, *rendered]) + "\n"

    def watch(self, key: Hashable, read: Callable[[], object]) -> object:
        """Reads an object outside the kernel; if that is rebound, the kernel is compiled anew."""
        return self.watched.setdefault(key, (read, read()))[1]

    def source_of(self, function: FunctionType) -> Source:
        if function not in self._sources:
            try:
                self._sources[function] = Source(function)
            except CompileError as error:
                raise Refusal(f"{function.__name__} can't be compiled: {error}") from None
        return self._sources[function]

    def call(self, body: Body, helper: Source, arguments: list[Value]) -> Value:
        if helper.function in self._callers:
            raise Refusal(f"{helper.name} calls itself, and a kernel can't recurse")
        if any(tiles.is_tile(part) for each in arguments for part in parts(each)):
            raise Refusal("a helper can't take a team, a stage or a sum: pass it their elements")
        function = self._helper(body, helper, [_generalised(each) for each in arguments])
        callee, returned = function.body, function.returned
        if not callee.lines:
            return returned
        body.include(callee)
        body.helpers[function.name] = None
        passed = [
            _argument(part)
            for each in arguments
            for part in parts(each)
            if isinstance(part, Scalar | Array)
        ]
        results = []
        if isinstance(returned, Tuple):
            for type_ in function.results:
                results.append(Scalar(type_, body.names.new("result"), is_name=True))
                body.emit(f"{type_.msl} {results[-1].code};")
        passed += [each.code for each in results]
        code = f"{function.name}({', '.join([*passed, *sorted(callee.inputs)])})"
        if returned == NONE or isinstance(returned, Tuple):
            body.emit(f"{code};")
            return NONE if returned == NONE else Tuple(tuple(results))
        if callee.has_effects:
            return body.temporary(function.results[0], code, "result")
        return Scalar(function.results[0], code)

    def _helper(self, caller: Body, source: Source, arguments: list[Value]) -> _Function:
        key = source.function, *arguments
        if key not in self._helpers:
            try:
                function = self._translate("", source, arguments)
            except CompileError as error:
                if formulas.is_formula(source.function):
                    reason = str(error).removeprefix(source.file).splitlines()[0].partition(": ")[2]
                    raise Refusal(reason) from None
                place = f"{caller.place.file}:{caller.place.line}"
                raise CompileError(f"{error}\n  called from {place}") from None
            name = f"{ascii_name(source.name)}_helper{len(self._helpers) + 1}"
            self._helpers[key] = function._replace(name=name)
        return self._helpers[key]

    def _translate(self, name: str, source: Source, arguments: Sequence[Value]) -> _Function:
        knowledge, is_kernel = Knowledge(), not self._callers
        self._callers.append(source.function)
        while True:
            knowledge.has_grown = knowledge.has_hoisted = False
            names, place = Names(self._interface.names.taken), source.place(source.tree)
            body = Body(names, self._budget, place, is_kernel, self._is_checked)
            parameters: list[str] = []
            values = [
                value if is_kernel else _as_parameter(body, value, parameter.arg, parameters)
                for parameter, value in zip(source.parameters, arguments, strict=True)
            ]
            statements = Statements(source, body, knowledge, self)
            statements.translate(values)
            if not (knowledge.has_grown or knowledge.has_hoisted):
                break
        self._callers.pop()
        results = zip(knowledge.results, statements.result_names, strict=False)
        parameters += [f"thread {type_.msl}& {result}" for type_, result in results]
        returned = statements.returned or NONE
        return _Function(name, source, body, parameters, returned, knowledge.results)

    def _declaration(self, name: str) -> str:
        """Of one of the kernel's own parameters."""
        if name in threads.POSITIONS:
            return f"{threads.POSITIONS[name][0]} {name}"
        if name in threads.SCRATCH:
            return f"threadgroup {threads.SCRATCH[name]}* {name}"
        if name == "args":
            return "constant Arguments& args"
        const = "const " * (name not in self._kernel.body.written)
        return f"device {const}{self._interface.views[name].element.msl}* {name}"

    def _helper_lines(self, helper: _Function) -> list[Line]:
        returns_one = helper.results and not isinstance(helper.returned, Tuple)
        opening = f"inline {helper.results[0].msl if returns_one else 'void'} {helper.name}"
        inputs = map(self._declaration, sorted(helper.body.inputs))
        return _definition(helper, opening, [*helper.parameters, *inputs], [])

    def _kernel_lines(self) -> list[Line]:
        inputs, views = self._kernel.body.inputs, self._interface.views
        parameters = [
            f"{self._declaration(name)} [[buffer({slot})]]"
            for slot, name in enumerate([*views, "args"])
        ]
        parameters += [
            f"{self._declaration(name)} [[{attribute}]]"
            for name, (_, attribute, _) in threads.POSITIONS.items()
            if name in inputs
        ]
        prologue = [
            f"threadgroup {msl} {name}[{threads.SCRATCH_ITEMS}];"
            for name, msl in threads.SCRATCH.items()
            if name in inputs
        ]
        prologue += [
            f"{name} += args.{name}.origin;"
            for name, view in views.items()
            if not view.is_contiguous
        ]
        opening = f"kernel void {self.name}"
        if self.team:
            limit = f"[[max_total_threads_per_threadgroup({self.team[0]})]]"
            opening = f"TINSMITH_GROUPS_PER_CORE({self.team[1]}) {limit} {opening}"
            parameters.append(f"threadgroup {tiles.SPACE}Page* {tiles.MEMORY} [[threadgroup(0)]]")
        return _definition(self._kernel, opening, parameters, prologue)


def _with_support_at_each_call(functions: list[list[Line]]) -> list[list[Line]]:
    """Each call of a support function that can fault gets a copy with the caller's Python line."""
    copies: list[list[Line]] = []

    def redirected(line: Line) -> Line:
        if (call := support.CALL_THAT_CAN_FAULT.search(line.text)) is None:
            return line
        name = f"{call[0]}_helper0{len(copies)}"
        definition = support.definition_of(call[0]).replace(call[0], name)
        copies.append([Line(text.strip(), line.place) for text in definition.splitlines()])
        return line._replace(text=support.CALL_THAT_CAN_FAULT.sub(name, line.text))

    callers = [list(map(redirected, lines)) for lines in functions]
    return [*copies, *callers]


def _definition(
    function: _Function, opening: str, parameters: list[str], prologue: list[str]
) -> list[Line]:
    header = f"{opening}({', '.join(parameters)}) {{"
    if len(header) > 100:
        header = f"{opening}(\n    " + ",\n    ".join(parameters) + ") {"
    place, body = function.source.place(function.source.tree), function.body
    start = [Line(text, place) for text in (header, *prologue)]
    return [*start, *body.declarations, *body.lines, Line("}", place)]


def _generalised(value: Value) -> Value:
    """What a helper is compiled for, so that calls can share it."""
    if isinstance(value, Tuple):
        return Tuple(tuple(map(_generalised, value.items)))
    if isinstance(value, Array):
        return replace(value, name="", start=ZERO)
    return Scalar(value.type, "") if isinstance(value, Scalar) else value


def _as_parameter(body: Body, value: Value, wish: str, declarations: list[str]) -> Value:
    if isinstance(value, Tuple):
        return Tuple(tuple(_as_parameter(body, each, wish, declarations) for each in value.items))
    if not isinstance(value, Scalar | Array):
        return value
    name = body.names.new(wish)
    if isinstance(value, Array):
        declarations.append(f"{value.space} {value.element.msl}* {name}")
        return replace(value, name=name)
    declarations.append(f"{value.type.msl} {name}")
    return Scalar(value.type, name, is_name=True)


def _argument(value: Scalar | Array) -> str:
    if isinstance(value, Scalar):
        return value.code
    if value.start == ZERO:
        return value.name
    return f"{value.name} + {scalar(value.start).operand(Binds.PRODUCT)}"
