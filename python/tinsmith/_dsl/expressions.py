"""Translates expressions. Anything with a side effect becomes a statement, in Python's order."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

import numpy as np

from .._dtypes import DType
from . import intrinsics, memory, operators, tiles
from .body import Body, Line
from .conversions import cast, convert, truth
from .formulas import is_formula, stand_in_for
from .language import Compilable
from .refusal import Refusal
from .source import MISSING, Source
from .values import (
    BOOL,
    Array,
    Constant,
    Scalar,
    Stage,
    Tuple,
    Value,
    View,
    constant_int,
    describe,
    element_of,
    from_python,
    integers,
    scalar,
)
from .variables import Variables

if TYPE_CHECKING:
    from .unit import Unit

_UNARY: dict[type[ast.AST], Callable[[Value], Value]] = {
    ast.USub: operators.negate,
    ast.UAdd: lambda value: operators.binary(value, "*", Constant(1)),
    ast.Invert: operators.invert,
}
_SYNTAX_NAMES = {
    "JoinedStr": "an f-string",
    "NamedExpr": ":=",
    "Slice": "a slice",
    "Starred": "*",
    "MatMult": "@",
    "FunctionDef": "a nested function",
    "ClassDef": "a class",
    "ImportFrom": "import",
    "Delete": "del",
    "List": "a list (use a tuple or ts.local_array)",
    **dict.fromkeys(("ListComp", "SetComp", "DictComp", "GeneratorExp"), "a comprehension"),
}

Lazy = Callable[[], Value]


def unsupported(node: ast.AST) -> Refusal:
    name = type(node).__name__
    return Refusal(f"{_SYNTAX_NAMES.get(name, f'`{name.lower()}`')} is not supported in a kernel")


def symbol_of(operator: ast.AST) -> str:
    if type(operator) not in operators.SYMBOLS:
        raise unsupported(operator)
    return operators.SYMBOLS[type(operator)]


def _is_library(obj: object) -> bool:
    return isinstance(obj, ModuleType) and obj.__name__ in ("math", "numpy", "tinsmith")


class Expressions:
    def __init__(self, source: Source, body: Body, variables: Variables, unit: Unit):
        self.unassigned: ast.Name | None = None
        """A read that no assignment seen so far reaches."""
        self._source = source
        self._body = body
        self._variables = variables
        self._unit = unit

    def value(self, node: ast.expr, as_condition: bool = False) -> Value:
        with self._source.blaming(node), self._body.budget.nested():
            self._body.nodes += 1
            value = self._translate(node, as_condition)
            return truth(value) if as_condition else value

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """From left to right, with `*` unpacked."""
        values: list[Value] = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            value = self.after(values, node.value if isinstance(node, ast.Starred) else node)
            values += intrinsics.items_of(self._body, value) if is_starred else [value]
        return values

    def after(self, earlier: list[Value], node: ast.expr) -> Value:
        """If the node has effects, the earlier values are first settled, in place."""
        with self._body.aside() as lines:
            value = self.value(node)
        if lines:
            self._body.budget.spend(len(earlier))
            earlier[:] = map(self._body.settled, earlier)
            self._body.lines += lines
        return value

    def _translate(self, node: ast.expr, as_condition: bool) -> Value:
        match node:
            case ast.Constant(value=value):
                return from_python(value)
            case ast.Name():
                return self._name(node)
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self.value(owner), name)
            case ast.Tuple(elts=items):
                return Tuple(tuple(self.values(items)))
            case ast.Subscript():
                return self._subscript(node)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return operators.logical_not(self.value(operand, as_condition=True))
            case ast.UnaryOp(op=op, operand=operand):
                return _UNARY[type(op)](self.value(operand))
            case ast.BinOp(left=left, op=op, right=right):
                a, b = self.values([left, right])
                if isinstance(a, Tuple) and isinstance(b, Tuple) and isinstance(op, ast.Add):
                    return Tuple(a.items + b.items)
                return operators.binary(a, symbol_of(op), b)
            case ast.BoolOp(op=op, values=operands):
                return self._boolean(operands, isinstance(op, ast.And), as_condition)
            case ast.Compare():
                return self._comparisons(self.value(node.left), node.ops, node.comparators)
            case ast.IfExp(test=test, body=chosen, orelse=other):
                branches = (partial(self.value, each, as_condition) for each in (chosen, other))
                return self._choose(self.value(test, as_condition=True), *branches)
            case ast.Call():
                return self._call(node)
        raise unsupported(node)

    def _name(self, node: ast.Name) -> Value:
        if node.id in self._source.assigned or node.id in self._variables.bindings:
            if (value := self._variables.read(node.id)) is not None:
                return value
            self.unassigned = node
            return Scalar(integers(0), "0", is_name=True)
        read = self._source.reader_of(node.id)
        outer = read()
        is_fixed = _is_library(outer) or outer is getattr(builtins, node.id, MISSING)
        if (outer if is_fixed else self._unit.watch((self._source, node.id), read)) is MISSING:
            raise Refusal(f"{node.id} is not defined")
        return from_python(outer)

    def _attribute(self, owner: Value, name: str) -> Value:
        if tiles.is_tile(owner):
            return tiles.attribute(owner, name)
        if isinstance(owner, View | Array):
            return memory.attribute(self._body, owner, name)
        if isinstance(owner, Constant):
            obj = owner.value
            read = partial(getattr, obj, name, MISSING)
            is_fixed = isinstance(obj, DType | int | float | str) or _is_library(obj)
            outer = read() if is_fixed else self._unit.watch((owner, name), read)
            if outer is not MISSING:
                return from_python(outer)
        raise Refusal(f"{describe(owner)} has no attribute {name}")

    def _subscript(self, node: ast.Subscript) -> Value:
        owner = [self.value(node.value)]
        if isinstance(owner[0], Tuple) and isinstance(node.slice, ast.Slice):
            bounds = [
                None if each is None else constant_int(self.value(each), "a slice's bound")
                for each in (node.slice.lower, node.slice.upper, node.slice.step)
            ]
            if bounds[2] == 0:
                raise Refusal("a slice's step can't be zero")
            return Tuple(owner[0].items[slice(*bounds)])
        index = self.after(owner, node.slice)
        if isinstance(owner[0], Tuple):
            return memory.item_of(self._body, owner[0], index)
        if isinstance(owner[0], Stage):
            return tiles.slot_of(self._body, owner[0], index)
        place = memory.locate(self._body, owner[0], index)
        return place if isinstance(place, Array) else memory.load(place)

    def _boolean(self, operands: Sequence[ast.expr], is_and: bool, as_condition: bool) -> Value:
        first = self.value(operands[0], as_condition)
        if len(operands) == 1:
            return first
        if isinstance(first, Scalar) and first.type != BOOL:
            first = self._body.settled(first)
        return self._short_circuit(
            first, is_and, partial(self._boolean, operands[1:], is_and, as_condition)
        )

    def _short_circuit(self, first: Value, is_and: bool, rest: Lazy) -> Value:
        is_bool = isinstance(first, Scalar) and first.type == BOOL
        decided = Constant(not is_and) if is_bool else first
        branches = (rest, lambda: decided) if is_and else (lambda: decided, rest)
        with self._body.budget.nested():
            return self._choose(truth(first), *branches)

    def _comparisons(
        self, left: Value, ops: Sequence[ast.cmpop], rights: Sequence[ast.expr]
    ) -> Value:
        held = [left]
        right = self.after(held, rights[0])
        if len(ops) == 1:
            return self._comparison(held[0], ops[0], right)
        right = self._body.settled(right)
        first = self._comparison(held[0], ops[0], right)
        return self._short_circuit(
            first, True, partial(self._comparisons, right, ops[1:], rights[1:])
        )

    def _comparison(self, left: Value, op: ast.cmpop, right: Value) -> Value:
        if isinstance(op, ast.Is | ast.IsNot):
            is_static = isinstance(left, Constant) and isinstance(right, Constant)
            if not is_static and Constant(None) not in (left, right):
                raise Refusal("`is` compares only constants, or anything with None: use ==")
            return Constant((left == right) == isinstance(op, ast.Is))
        if not isinstance(op, ast.In | ast.NotIn):
            return operators.compare(left, symbol_of(op), right)
        left = self._body.settled(left)
        found: Value = Constant(False)
        for item in intrinsics.items_of(self._body, right):
            is_equal = operators.compare(left, "==", item)
            found = self._body.settled(operators.binary(found, "|", is_equal), "found")
        return found if isinstance(op, ast.In) else operators.logical_not(found)

    def _choose(self, condition: Value, chosen: Lazy, other: Lazy) -> Value:
        """Evaluates only the branch that is taken."""
        if isinstance(condition, Constant):
            return chosen() if condition.value else other()
        test = scalar(condition)
        with self._body.aside() as chosen_lines:
            a = chosen()
        with self._body.aside() as other_lines:
            b = other()
        if chosen_lines or other_lines or isinstance(a, Tuple):
            return self._choose_by_statement(test, a, chosen_lines, b, other_lines)
        if scalar(a).type == BOOL and b == Constant(False):
            return operators.infix(BOOL, test, "&&", scalar(a))
        if scalar(b).type == BOOL and a == Constant(True):
            return operators.infix(BOOL, test, "||", scalar(b))
        return operators.select(test, a, b)

    def _choose_by_statement(
        self, test: Scalar, a: Value, a_lines: list[Line], b: Value, b_lines: list[Line]
    ) -> Value:
        body = self._body

        def declare(a: Value, b: Value) -> Value:
            if isinstance(a, Tuple) and isinstance(b, Tuple) and len(a.items) == len(b.items):
                return Tuple(tuple(map(declare, a.items, b.items)))
            type_, name = scalar(a).type.join(scalar(b).type), body.names.new("chosen")
            body.emit(f"{type_.msl} {name};")
            a_lines.append(Line(f"{name} = {convert(a, type_).code};", body.place))
            b_lines.append(Line(f"{name} = {convert(b, type_).code};", body.place))
            return Scalar(type_, name, is_name=True)

        result = declare(a, b)
        body.emit(f"if ({test.code}) {{")
        body.lines += a_lines
        body.emit("} else {")
        body.lines += b_lines
        body.emit("}")
        return result

    def _call(self, node: ast.Call) -> Value:
        callee = self.value(node.func)
        function = callee.value if isinstance(callee, Constant) else None
        function = function.function if isinstance(function, Compilable) else function
        name = getattr(node.func, "attr", getattr(node.func, "id", "this"))
        if isinstance(function, tiles.Method):
            return function.translate(
                self._body, function.owner, *self._arguments(node, name, function.signature)
            )
        if (intrinsic := intrinsics.find(function)) is not None:
            arguments = self._arguments(node, name, intrinsic.signature)
            return intrinsics.apply(intrinsic, self._body, arguments)
        if isinstance(function, DType) or (
            isinstance(function, type) and issubclass(function, np.generic)
        ):
            if len(node.args) != 1 or node.keywords:
                raise Refusal("a cast takes one number")
            return cast(self.value(node.args[0]), element_of(callee))
        is_ours = str(getattr(function, "__module__", "")).partition(".")[0] == "tinsmith"
        function = stand_in_for(function)
        if not isinstance(function, FunctionType) or (is_ours and not is_formula(function)):
            raise Refusal(f"{name} can't be called in a kernel")
        helper = self._unit.source_of(function)
        return self._unit.call(self._body, helper, self._arguments(node, name, helper.signature))

    def _arguments(self, node: ast.Call, name: str, signature: inspect.Signature) -> list[Value]:
        """One for each parameter."""
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("** is not supported in a call")
        values = self.values([*node.args, *(keyword.value for keyword in node.keywords)])
        positional = len(values) - len(node.keywords)
        names = (str(keyword.arg) for keyword in node.keywords)
        try:
            keywords = dict(zip(names, values[positional:], strict=True))
            given = signature.bind(*values[:positional], **keywords).arguments
        except TypeError as error:
            raise Refusal(f"{name}: {error}") from None
        arguments: list[Value] = []
        for each in signature.parameters.values():
            if each.kind is each.VAR_POSITIONAL:
                arguments += given.get(each.name, ())
            else:
                default = each.default if isinstance(each.default, Constant) else None
                arguments.append(given.get(each.name) or default or from_python(each.default))
        return arguments
