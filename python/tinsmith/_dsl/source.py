"""A Python function's syntax tree, and the names that it takes from outside."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import inspect
import re
import tokenize
import warnings
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import NamedTuple

from .._errors import CompileError
from . import limits
from .refusal import Refusal

MISSING = object()


class Place(NamedTuple):
    file: str
    line: int


def names_in(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


class Source:
    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.name = function.__code__.co_name
        self.file = function.__code__.co_filename
        self._first = function.__code__.co_firstlineno
        self._lines: list[str] = []
        self.tree = self._parse()
        if sum(1 for _ in ast.walk(self.tree)) > limits.FUNCTION_NODES:
            raise self.error(
                self.tree, f"a function may have at most {limits.FUNCTION_NODES} syntax nodes"
            )
        if self.tree.args.vararg or self.tree.args.kwarg:
            raise self.error(self.tree, f"{self.name} can't take *args or **kwargs")
        self._assigned: dict[ast.AST, set[str]] = {}
        self.assigned = self.assigned_in(self.tree)
        self.signature = inspect.signature(function, follow_wrapped=False)

    @property
    def parameters(self) -> list[ast.arg]:
        return _parameters_of(self.tree)

    def assigned_in(self, node: ast.AST) -> set[str]:
        if node not in self._assigned:
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            self._assigned[node] = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        return self._assigned[node]

    def place(self, node: ast.AST) -> Place:
        return Place(self.file, getattr(node, "lineno", self._first))

    def error(self, node: ast.AST | None, message: str) -> CompileError:
        line = getattr(node, "lineno", self._first)
        text = "".join(self._lines[line - self._first :][:1]).strip()[:200]
        return CompileError(f"{self.file}:{line}: {message}" + f"\n    {text}" * bool(text))

    @contextlib.contextmanager
    def blaming(self, node: ast.AST) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise self.error(node, str(refusal)) from None

    def reader_of(self, name: str) -> Callable[[], object]:
        """Gives what an outer name now holds, or MISSING."""
        function = self.function
        if name in function.__code__.co_freevars and function.__closure__:
            cell = function.__closure__[function.__code__.co_freevars.index(name)]

            def read_cell() -> object:
                try:
                    return cell.cell_contents
                except ValueError:
                    return MISSING

            return read_cell
        builtin = getattr(builtins, name, MISSING)
        return functools.partial(function.__globals__.get, name, builtin)

    def annotation(self, parameter: str) -> object:
        annotation = self.function.__annotations__.get(parameter, MISSING)
        if not isinstance(annotation, str):
            return annotation
        # Under `from __future__ import annotations`.
        text, is_optional = re.subn(r"\s*\|\s*None$", "", annotation.strip("'\""))
        first, *attributes = text.split(".")
        named = functools.reduce(
            lambda obj, name: getattr(obj, name, MISSING), attributes, self.reader_of(first)()
        )
        if not is_optional:
            return named
        return named | None if isinstance(named, type) else MISSING

    def _parse(self) -> ast.FunctionDef:
        code = self.function.__code__
        if self.name == "<lambda>" or code.co_flags & (
            inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_GENERATOR
        ):
            raise self.error(None, "a lambda, generator or coroutine can't be compiled: use def")
        try:
            self._lines, self._first = inspect.getsourcelines(code)
            # Dedenting would trip over strings and comments that start further left.
            is_indented = self._lines[0][0].isspace()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse("if 1:\n" * is_indented + "".join(self._lines)).body[0]
        except (OSError, SyntaxError, IndexError, tokenize.TokenError):
            raise self._unreadable() from None
        except (RecursionError, MemoryError):
            raise self.error(None, f"code may be nested at most {limits.NESTING} deep") from None
        tree = tree.body[0] if isinstance(tree, ast.If) else tree
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if not (
            isinstance(tree, ast.FunctionDef)
            and tree.name == self.name
            and names == tuple(each.arg for each in _parameters_of(tree))
        ):
            # From Python 3.13, what exec made is looked up in the text of `python -c`.
            if self.file == "<string>":
                self._lines = []
                raise self._unreadable()
            raise self.error(None, f"the file has changed since {self.name} was defined")
        return ast.increment_lineno(tree, self._first - 1 - is_indented)

    def _unreadable(self) -> CompileError:
        return self.error(
            None,
            f"the source of {self.name} can't be read: define it in a file or a notebook, "
            "not through exec, python -c or a plain prompt",
        )


def _parameters_of(tree: ast.FunctionDef) -> list[ast.arg]:
    return [*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs]
