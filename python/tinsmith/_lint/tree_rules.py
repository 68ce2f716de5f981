"""The rules that need types, checked on every instance of every template."""

import re
from collections.abc import Iterable, Iterator

from . import kernel_rules
from .dialect import Unit, in_msl_terms
from .findings import Finding, Rule
from .kernel_rules import Fault, attributes, is_indirect, outer_type, space_of
from .tokens import SPACES, partner, past_qualifiers, qualifies_method, text_at
from .tree import Node

FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
VARIABLES = ("VarDecl", "VarTemplateSpecializationDecl", "VarTemplatePartialSpecializationDecl")
ALIASES = ("TypedefDecl", "TypeAliasDecl")
DECLARATIONS = (*FUNCTIONS, *VARIABLES, *ALIASES, "ParmVarDecl", "FieldDecl")
BASE_CLASS = ("public", "protected", "private")
FIRST_WITH_LAMBDAS = 320
FIRST_WITH_GENERIC_THIS = 410


def enclosing_function(node: Node) -> Node | None:
    return next((outer for outer in node.ancestors() if outer.kind in FUNCTIONS), None)


def is_pattern(function: Node) -> bool:
    """Whether this is a template as it is written, and no instance of it."""
    in_template = function.parent is not None and function.parent.kind == "FunctionTemplateDecl"
    return in_template and not any(part.kind == "TemplateArgument" for part in function.children)


def is_in_template(node: Node) -> bool:
    """Whether it may still have sizes that depend on a template's parameters."""
    return any(
        is_pattern(outer)
        or "Partial" in outer.kind
        or (
            outer.kind == "CXXRecordDecl"
            and outer.parent
            and outer.parent.kind == "ClassTemplateDecl"
        )
        for outer in (node, *node.ancestors())
    )


def has_generic_this(node: Node) -> bool:
    """The dialect spells a method's space as a condition."""
    is_method = node.kind in FUNCTIONS[1:] and not re.search(r"' .*\b(static|default)\b", node.text)
    return is_method and not any(part.kind == "EnableIfAttr" for part in node.children)


class Checker:
    def __init__(self, unit: Unit, version: int) -> None:
        self.unit = unit
        self.tokens = unit.tokens
        self.version = version
        self.spaced_aliases: set[str] = set()
        self.declared_names: set[int] = set()
        self.method_spaces = set(self.qualified_methods())

    def qualified_methods(self) -> Iterator[tuple[str, str]]:
        for index, token in enumerate(self.tokens):
            if token.text in SPACES and qualifies_method(self.tokens, index):
                end = partner(self.tokens, past_qualifiers(self.tokens, index, -1))
                words = [before.text for before in self.tokens[end - 4 : end]]
                # Conversions and operators are not told apart.
                yield "operator" if "operator" in words else words[-1], token.text

    def written_space(self, star: int) -> str | None:
        """The address space in the type that ends at the `*` or `&` with this index."""
        index = star - 1
        if text_at(self.tokens, index) == "(":
            index -= 1
        elif text_at(self.tokens, index) == ",":  # A later declarator of the same declaration.
            while text_at(self.tokens, index - 1) not in (";", "{", "}"):
                index -= 1
            return next((t.text for t in self.tokens[index:star] if t.text in SPACES), None)
        while (word := text_at(self.tokens, index)) in (">", ")", "::") or word.isidentifier():
            if word in SPACES or word in self.spaced_aliases:
                return word
            index = (partner(self.tokens, index) if word in ">)" else index) - 1
        return None

    def check_pointers(self) -> Iterator[Finding]:
        """Section 4: every pointer and reference names its space, even one to `auto`.

        An array parameter need not, as MLX and PyTorch show.
        """
        for index, token in enumerate(self.tokens):
            if token.is_internal or token.text not in ("*", "&", "&&"):
                continue
            if (before := text_at(self.tokens, index - 1)) in ("operator", "["):
                continue
            after = past_qualifiers(self.tokens, index + 1, 1)
            if before == "(" and [t.text for t in self.tokens[after + 1 : after + 3]] == [")", "("]:
                continue  # A function pointer.
            ends_type = text_at(self.tokens, after) in (">", ")", ",", ";", "...")
            if (ends_type or after in self.declared_names) and self.written_space(index) is None:
                yield token.finding(
                    Rule.ADDRESS_SPACE, "a pointer or reference needs an address space"
                )

    def check_declaration(self, node: Node) -> Iterator[Fault]:
        name = self.unit.index_at(node.column)
        word = self.tokens[name].text
        if " implicit " in node.text:
            return
        if self.tokens[name].is_name:
            self.declared_names.add(name)
        if word in ("half", "bfloat") or (word == "main" and node.kind == "FunctionDecl"):
            yield node, Rule.RESERVED_WORD, f"'{word}' can't be a name in MSL"
        if node.kind in ALIASES and space_of(node) != "thread" and not is_indirect(node):
            self.spaced_aliases.add(word)
        star = past_qualifiers(self.tokens, name - 1, -1)
        if node.kind in ("VarDecl", "ParmVarDecl") and self.tokens[star].text in ("*", "&", "&&"):
            # Clang would deduce a space into the T of `thread T&`.
            is_single = len(re.findall(r"\*|&+", outer_type(node))) == 1
            if is_single and self.written_space(star) == "thread" != space_of(node):
                message = f"{word} is thread, and gets {space_of(node)} memory"
                yield node, Rule.ADDRESS_SPACE, message
        if self.version >= FIRST_WITH_GENERIC_THIS and has_generic_this(node):
            yield node, Rule.ADDRESS_SPACE, "from MSL 4.1, a method must name the space of `this`"
        if node.kind in VARIABLES:
            yield from self.check_variable(node)
        if node.kind == "FunctionDecl" and "kernel" in attributes(node) and not is_pattern(node):
            yield from kernel_rules.check(node)

    def check_variable(self, node: Node) -> Iterator[Fault]:
        function = enclosing_function(node)
        own_type = re.split(r"[*&]", outer_type(node))[-1]
        if function is None and not re.search(r"constant\b|\bsampler\b", own_type):
            yield node, Rule.PROGRAM_SCOPE, "a program-scope or static member variable is constant"
        elif (
            function
            and re.search(r"' static\b(?!.*constexpr)", node.text)
            and space_of(node) == "thread"
        ):
            yield node, Rule.PROGRAM_SCOPE, "no variable in a function may be static"
        elif function and re.search(r"\[.*[a-z].*\]", own_type) and not is_in_template(function):
            yield node, Rule.CPP_FEATURE, "an array's size must be a constant"
        elif function and "threadgroup " in own_type and "kernel" not in attributes(function):
            yield node, Rule.ADDRESS_SPACE, "only a kernel can declare a threadgroup variable"

    def is_allowed_on(self, method: Node, space: str) -> bool:
        """A method takes a thread object unless it says otherwise."""
        reference = next(
            part for part in method.walk() if part.kind in ("MemberExpr", "DeclRefExpr")
        )
        name = re.search(
            r"(?:[.>]|Method 0x\w+ ')(operator|\w+)", reference.text.partition("> ")[2]
        )
        return name is not None and (name[1], space) in self.method_spaces

    def check_space_conversion(self, cast: Node) -> Iterator[Fault]:
        source, user = cast.children[0], cast.parent
        while user is not None and user.text.endswith("<NoOp>"):
            user = user.parent
        if user is not None and cast.kind == "ImplicitCastExpr":
            is_library_type = re.search(
                r"\b(vec|packed_vec|array|simdgroup_matrix)\b", outer_type(source)
            )
            is_copy = user.kind in ("CXXConstructExpr", "CXXTemporaryObjectExpr") and (
                outer_type(user).split()[-1] == outer_type(cast).split()[-1]
            )
            is_operand = user.kind == "CXXOperatorCallExpr"
            is_object = user.kind == "MemberExpr" or (is_operand and user.children[1] is cast)
            if is_copy or (is_operand and user.text.endswith("'='")):
                return
            if is_object and (is_library_type or self.is_allowed_on(user, space_of(source))):
                return
        types = in_msl_terms(f"'{source.type}' to '{cast.type}'")
        yield cast, Rule.ADDRESS_SPACE, f"nothing converts between address spaces, as {types} would"

    def check_node(self, node: Node) -> Iterable[Fault]:
        if node.kind.endswith("CastExpr"):
            if "<AddressSpaceConversion>" in node.text:
                return self.check_space_conversion(node)
            if node.text.endswith("<FloatingCast>") and node.kind == "ImplicitCastExpr":
                types = {end.type.split()[-1] for end in (node, node.children[0])}
                if node.type.endswith("__bf16") or types == {"__bf16", "_Float16"}:
                    return [(node, Rule.BFLOAT_CONVERSION, "this needs a cast (section 2.24)")]
        elif node.kind == "CompoundAssignOperator":
            if node.type.endswith("__bf16") and not node.text.endswith("__bf16'"):
                return [(node, Rule.BFLOAT_CONVERSION, "this needs a cast (section 2.24)")]
        elif node.kind in DECLARATIONS:
            return () if self.is_internal(node) else self.check_declaration(node)
        elif node.kind == "LambdaExpr" and self.version < FIRST_WITH_LAMBDAS:
            return [(node, Rule.CPP_FEATURE, "lambdas need MSL 3.2")]
        elif node.kind in BASE_CLASS:
            return [(node, Rule.CPP_FEATURE, "MSL has no derived classes")]
        return ()

    def is_internal(self, node: Node) -> bool:
        return self.unit.token_at(node.column).is_internal


def check(unit: Unit, roots: Iterable[Node], version: int) -> Iterator[Finding]:
    checker = Checker(unit, version)
    for root in roots:
        for node in root.walk():
            for place, rule, message in checker.check_node(node):
                if not checker.is_internal(place):
                    yield unit.token_at(place.column).finding(rule, message)
    yield from checker.check_pointers()
