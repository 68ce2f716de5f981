"""The <metal_stdlib> of `sim` and `cuda` against the lint's, whose every name has a source."""

import re
from pathlib import Path

import pytest

from support import each
from support.tools import preprocessed
from support.wheels import MLX_KERNELS, mlx_includes, torch_includes
from tinsmith._lint.tokens import LIBRARY
from tinsmith._lint.tree import parse

PRELUDE = Path(__file__).parents[2] / "csrc/msl/prelude"
SCOPES = ("NamespaceDecl", "CXXRecordDecl", "EnumDecl", "ClassTemplatePartialSpecializationDecl")
TEMPLATES = (
    "ClassTemplateDecl",
    "FunctionTemplateDecl",
    "TypeAliasTemplateDecl",
    "VarTemplateDecl",
)
LEAVES = ("FunctionDecl", "CXXMethodDecl", "TypedefDecl", "TypeAliasDecl", "VarDecl", "UsingDecl")


def declared_names(node, scope=""):
    """Qualified names. Data and inherited members are left out: the lint refuses any that Apple's
    library lacks."""
    if node.kind in TEMPLATES:
        for child in node.children:
            yield from declared_names(child, scope)
    elif node.kind in (*SCOPES, *LEAVES, "EnumConstantDecl") and " implicit " not in node.text:
        name = node.name.rpartition("::")[2]
        if not name.startswith(("operator", "__", "msl_", "sim_abi", "col:")):
            yield scope + name
            is_public = " class " not in node.text or node.kind == "EnumDecl"
            for child in node.children if node.kind in SCOPES else ():
                if child.kind == "AccessSpecDecl":
                    is_public = child.text.endswith("public")
                elif is_public:
                    yield from declared_names(child, f"{scope}{name}::")


def offered(source, folder):
    """The names and macros that a source declares, apart from our own MSL_ macros."""
    text = preprocessed(source, "-dD", f"-I{folder}", f"-I{PRELUDE}")
    text = text[text.rindex('"<stdin>" 2', 0, text.index(str(folder))) :].partition("\n")[2]
    macros = set(re.findall(r"^#define (?!MSL_|__)(\w+)", text, re.MULTILINE))
    code = re.sub(
        r"^#.*|LINT_SWIZZLES|\b(device|threadgroup|constant|thread)\b", "", text, flags=re.MULTILINE
    )
    # CUDA's own functions are undeclared here, which hides no declaration.
    roots, _ = parse(code.replace("\n", " "), ["-std=c++17", "-target", "arm64-apple-macos14"])
    return macros | {name for root in roots for name in declared_names(root)}


LIBRARY_START = '#define __METAL_VERSION__ 400\n#include "built_in.h"\n'


@pytest.fixture(scope="module")
def apples():
    return offered(LIBRARY_START + '#include "tensor_ops.h"', LIBRARY)


@each("target", ["sim.h", "cuda.h"])
def test_our_library_offers_nothing_that_apples_lacks(apples, target):
    ours = offered(f'#include "{target}"\n#include "macros.h"', PRELUDE)
    assert {"metal::precise::exp", "metal::simd_shuffle_xor", "INFINITY"} <= ours
    assert ours - apples == set()


def test_a_name_planted_in_our_library_is_caught(apples):
    planted = """#include "sim.h"
    #define M_PI 3.14f
    inline float exp(float x) { return x; }
    namespace metal {
    template <typename T> T erf(T x);
    namespace precise { float cbrt(float x); }
    }"""
    extra = {"M_PI", "exp", "metal::erf", "metal::precise::cbrt"}
    assert offered(planted, PRELUDE) - apples == extra


def test_each_name_outside_the_specification_has_a_source():
    mlx, torch = mlx_includes(), torch_includes()
    files = [*(mlx / MLX_KERNELS).rglob("*.h"), *(torch / "c10/metal").glob("*.h")]
    used = set(re.findall(r"\w+", "".join(file.read_text() for file in files)))
    used |= {name.removesuffix("_v") for name in used}
    unlisted = offered(LIBRARY_START + '#include "unlisted.h"', LIBRARY)
    unlisted -= offered(LIBRARY_START, LIBRARY)
    assert "metal::numeric_limits::max" in unlisted
    assert {name.rpartition("::")[2] for name in unlisted} | {"thread_elements"} <= used
