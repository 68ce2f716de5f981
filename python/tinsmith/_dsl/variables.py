"""Python's local names as MSL variables.

A name may hold an int here and a float there. So it is assignments that are typed: those that can
reach the same read share a variable, whose type holds all of their values. What a pass learns stays
for the next, and the first pass that learns nothing has written the right code.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

from .body import Body
from .conversions import convert
from .refusal import Refusal
from .values import Array, Constant, Kind, Scalar, Stage, Tuple, Type, Value, scalar


@dataclass(eq=False)
class Variable:
    type: Type | None = None
    is_read: bool = False
    """At run time. Until then, an assignment of a constant needs no code."""
    is_hoisted: bool = False
    """It is used outside the block of its first assignment, so it is declared at the top."""
    assignments: list[Assignment] = field(default_factory=list)


@dataclass(eq=False)
class Assignment:
    variable: Variable
    constant: Constant | None
    has_run: bool = False


@dataclass(frozen=True)
class Reaching:
    """The assignments that may have given a name its number."""

    assignments: frozenset[Assignment] = frozenset()
    may_be_unbound: bool = False
    is_carried: bool = False
    """Round a loop, whose later assignments may not have been seen yet."""


class Ambiguous:
    """Different things that are not numbers."""


Binding: TypeAlias = "Reaching | Ambiguous | tuple[Binding, ...] | Value"
Bindings: TypeAlias = dict[str, Binding]

_UNBOUND = Reaching(may_be_unbound=True)
_AMBIGUOUS = Ambiguous()


def _either(a: Binding, b: Binding) -> Binding:
    if a is b or a == b:
        return a
    if isinstance(a, Reaching) and isinstance(b, Reaching):
        return Reaching(
            a.assignments | b.assignments,
            a.may_be_unbound or b.may_be_unbound,
            a.is_carried or b.is_carried,
        )
    if isinstance(a, Reaching) and not a.assignments:
        a, b = b, a
    if isinstance(b, Reaching) and not b.assignments:
        return tuple(_either(item, b) for item in a) if isinstance(a, tuple) else a
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(_either, a, b))
    return _AMBIGUOUS


def _carried(binding: Binding) -> Binding:
    if isinstance(binding, tuple):
        return tuple(map(_carried, binding))
    if isinstance(binding, Reaching):
        return Reaching(binding.assignments, binding.may_be_unbound, True)
    return _AMBIGUOUS


class Knowledge:
    """What the passes over one function have learnt."""

    def __init__(self) -> None:
        self.assignments: dict[Hashable, Assignment] = {}
        self.loop_ends: dict[ast.stmt, Bindings] = {}
        self.turns: dict[tuple[ast.For, int], ast.For] = {}
        self.results: list[Type] = []
        self.has_grown = False
        self.has_hoisted = False

    def grow_results(self, types: list[Type]) -> list[Type]:
        joined = list(map(Type.join, self.results or types, types))
        self.has_grown |= self.results not in ([], joined)
        self.results = joined
        return joined


class Variables:
    """The names during one pass."""

    def __init__(self, knowledge: Knowledge, body: Body) -> None:
        self.bindings: Bindings = {}
        self._knowledge = knowledge
        self._body = body
        self._blocks = [object()]
        self._declared: dict[Variable, tuple[str, object]] = {}

    @property
    def is_at_top(self) -> bool:
        return len(self._blocks) == 1

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        self._blocks.append(object())
        with self._body.names.scope():
            yield
        self._blocks.pop()

    def merge(self, paths: Iterable[Bindings | None]) -> Bindings | None:
        """Where paths meet. None stands for one that does not get there."""
        arriving = [path for path in paths if path is not None]
        names = {name: None for path in arriving for name in path}
        self._body.budget.spend(len(names) * len(arriving) // 8)
        merged = {
            name: reduce(_either, (path.get(name, _UNBOUND) for path in arriving)) for name in names
        }
        return merged if arriving else None

    def fork(self) -> Bindings:
        self._body.budget.spend(len(self.bindings) // 64)
        return dict(self.bindings)

    def enter_loop(self, loop: ast.stmt, assigned: set[str]) -> None:
        end = self._knowledge.loop_ends.get(loop, {})
        for name in assigned:
            before = self.bindings.get(name, _UNBOUND)
            self.bindings[name] = _carried(_either(before, end.get(name, before)))

    def repeat_loop(self, loop: ast.stmt, assigned: set[str], end: Bindings | None) -> None:
        carried = {name: _carried(end[name]) for name in assigned} if end else {}
        self._knowledge.has_grown |= carried != self._knowledge.loop_ends.get(loop, {})
        self._knowledge.loop_ends[loop] = carried

    def assign(self, name: str, site: Hashable, value: Value) -> None:
        self.bindings[name] = self._bind(name, site, value)

    def counter(self, name: str, site: Hashable, type_: Type, msl: str) -> str | None:
        """The name under which a `for` can declare and step this variable itself, if it can."""
        assignment = self._assignment(site, None)
        variable = assignment.variable
        if variable.is_hoisted or len(variable.assignments) > 1:
            return None
        if self._grow(variable, type_, widens=True).msl != msl:
            return None
        self._declared[variable] = self._body.names.new(name), self._blocks[-1]
        self.bindings[name] = Reaching(frozenset([assignment]))
        return self._declared[variable][0]

    def is_only_assigned_at(self, name: str, site: Hashable) -> bool:
        binding = self.bindings.get(name)
        return isinstance(binding, Reaching) and binding.assignments == {
            self._knowledge.assignments.get(site)
        }

    def read(self, name: str) -> Value | None:
        """None if no assignment is known to reach here, though one in a loop still may."""
        if name not in self.bindings:
            raise Refusal(f"{name} is read before it is assigned")
        return self._value_of(name, self.bindings[name])

    def _bind(self, name: str, site: Hashable, value: Value) -> Binding:
        if isinstance(value, Tuple):
            return tuple(self._bind(name, (site, i), item) for i, item in enumerate(value.items))
        if isinstance(value, Array) and isinstance(value.start, Scalar):
            raise Refusal(
                "a row that is picked at run time can't be named: index it where it's used"
            )
        if isinstance(value, Stage) and value.is_picked_at_run_time:
            raise Refusal(
                "a slot that is picked at run time can't be named: index it where it's used"
            )
        if not (isinstance(value, Scalar) or (isinstance(value, Constant) and value.is_number)):
            return value
        assignment = self._assignment(site, value if isinstance(value, Constant) else None)
        variable = assignment.variable
        if isinstance(value, Scalar) or variable.is_read:
            type_ = self._grow(variable, scalar(value).type, widens=assignment.has_run)
            assignment.has_run = True
            declares = variable not in self._declared and not variable.is_hoisted
            if declares:
                self._declared[variable] = self._body.names.new(name), self._blocks[-1]
            prefix = f"{'const ' * (len(variable.assignments) == 1)}{type_.msl} " * declares
            self._body.emit(f"{prefix}{self._use(name, variable)} = {convert(value, type_).code};")
        return Reaching(frozenset([assignment]))

    def _assignment(self, site: Hashable, constant: Constant | None) -> Assignment:
        if site not in self._knowledge.assignments:
            assignment = self._knowledge.assignments[site] = Assignment(Variable(), constant)
            assignment.variable.assignments.append(assignment)
        self._knowledge.assignments[site].constant = constant
        return self._knowledge.assignments[site]

    def _value_of(self, name: str, binding: Binding) -> Value | None:
        if isinstance(binding, Ambiguous):
            raise Refusal(
                f"what {name} holds here depends on the path taken, which only numbers may"
            )
        if isinstance(binding, tuple):
            items = [self._value_of(name, item) for item in binding]
            return None if None in items else Tuple(tuple(filter(None, items)))
        if not isinstance(binding, Reaching):
            return binding
        if not binding.assignments:
            return None
        self._body.budget.spend(len(binding.assignments) // 4)
        constant, *others = {each.constant for each in binding.assignments}
        if constant is not None and not others and not binding.is_carried:
            return constant
        variable = reduce(self._unite, {each.variable for each in binding.assignments})
        self._knowledge.has_grown |= not variable.is_read
        variable.is_read = True
        for known in filter(None, (constant, *others)):
            self._grow(variable, scalar(known).type)
        if binding.may_be_unbound:
            self._grow(variable, Type(Kind.BOOL))
        assert variable.type is not None
        return Scalar(variable.type, self._use(name, variable), is_name=True)

    def _unite(self, kept: Variable, other: Variable) -> Variable:
        self._knowledge.has_grown = True
        if len(other.assignments) > len(kept.assignments):
            kept, other = other, kept
        for assignment in other.assignments:
            assignment.variable = kept
        kept.assignments += other.assignments
        if other.type is not None:
            self._grow(kept, other.type)
        kept.is_hoisted = False
        return kept

    def _grow(self, variable: Variable, type_: Type, widens: bool = False) -> Type:
        old = variable.type
        variable.type = type_ if old is None else old.join(type_)
        if old not in (None, variable.type):
            self._knowledge.has_grown = True
            variable.type = variable.type.widened() if widens else variable.type
        return variable.type

    def _use(self, name: str, variable: Variable) -> str:
        """Its MSL name. If that is out of scope, the next pass will hoist it."""
        assert variable.type is not None
        if variable not in self._declared:
            self._declared[variable] = self._body.names.new(name, is_function_wide=True), None
            self._body.declare(f"{variable.type.msl} {self._declared[variable][0]} = 0;")
        msl_name, block = self._declared[variable]
        if not variable.is_hoisted and block not in self._blocks:
            # While variables are still being united, the first assignment may be yet to join.
            variable.is_hoisted = not self._knowledge.has_grown
            self._knowledge.has_hoisted = True
        return msl_name
