"""The double's Metal.h against Apple's API, as two macOS wheels record it.

PyObjC's metadata has the selectors' types, the enums and the structs. metal-cpp, which mlx-metal
ships, says which class owns which selector.
"""

import ast
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import each

DOUBLE = Path(__file__).parent / "double"
HEADER = (DOUBLE / "Metal/Metal.h").read_text()
WHEELS = ["pyobjc-framework-Metal==13.1", "mlx-metal==0.32.5"]

# PyObjC's type encodings. Any other type is an object or a pointer.
CODES = {
    "void": "v",
    "BOOL": "Z",
    "NSUInteger": "Q",
    "uint64_t": "Q",
    "MTLResourceOptions": "Q",
    "MTLSize": "{MTLSize=QQQ}",
}


class AppleApi:
    def __init__(self, folder):
        files = {}
        for wheel in map(zipfile.ZipFile, folder.glob("*.whl")):
            names = (
                name
                for name in wheel.namelist()
                if re.search(r"_metadata\.py|Metal/MTL\w+\.hpp", name)
            )
            files |= {Path(name).name: wheel.read(name).decode() for name in names}
        metadata = files.pop("_metadata.py")
        self.enums = {
            name: int(value) for name, value in re.findall(r"\$(\w+)@(\d+)(?=\$)", metadata)
        }
        self.size_fields = re.findall(
            r"\w+", re.search(r'"Metal.MTLSize", b"{MTLSize=QQQ}", \[(.*?)\]', metadata)[1]
        )
        self.types = {}
        for call in ast.walk(ast.parse(metadata)):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "r":
                try:
                    _, selector, facts = map(ast.literal_eval, call.args)
                except ValueError:
                    continue  # Its types depend on the architecture.
                self.types[selector.decode()] = facts

        source = "".join(files.values())
        selectors = dict(re.findall(r'_MTL_PRIVATE_DEF_SEL\((\w+),\s*"([\w:]+)"\)', source))
        methods = re.findall(
            r"^_MTL_INLINE .*?MTL::(\w+)::\w+\(.*\n\{\n.*_MTL_PRIVATE_SEL\((\w+)\)", source, re.M
        )
        self.methods = {(f"MTL{owner}", selectors.get(key)) for owner, key in methods}


@pytest.fixture(scope="module")
def apple(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    options = "--no-deps --only-binary=:all: --platform macosx_14_0_arm64 --python-version 3.12"
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "-q", "-d", folder, *options.split(), *WHEELS],
        check=True,
    )
    return AppleApi(folder)


def declarations(header):
    flags = "-x objective-c++ -target arm64-apple-macos13 -ffreestanding -fobjc-arc -fsyntax-only"
    command = [
        os.environ["TINSMITH_TEST_CLANG"],
        *flags.split(),
        f"-I{DOUBLE}",
        "-Xclang",
        "-ast-dump=json",
        "-",
    ]
    dump = subprocess.run(command, input=header, capture_output=True, text=True, check=True).stdout
    return json.loads(dump)["inner"]


def inside(node, kind):
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def constant_value(node):
    return int(node["value"]) if "value" in node else constant_value(node["inner"][0])


def differences(header, apple):
    nodes = declarations(header)
    codes = CODES | {
        node["name"]: "q" if node["fixedUnderlyingType"]["qualType"] == "NSInteger" else "Q"
        for node in nodes
        if node["kind"] == "EnumDecl" and "name" in node
    }
    for node in nodes:
        for constant in inside(node, "EnumConstantDecl"):
            if apple.enums.get(constant["name"]) != constant_value(constant):
                yield constant["name"]
        fields = [(field["name"], field["type"]["qualType"]) for field in inside(node, "FieldDecl")]
        if "width" in dict(fields) and fields != [
            (name, "NSUInteger") for name in apple.size_fields
        ]:
            yield "MTLSize"
        for method in (
            inside(node, "ObjCMethodDecl") if node.get("name", "").startswith("MTL") else []
        ):
            facts = apple.types.get(method["name"], {})
            theirs = [facts.get("retval", {})]
            ours = [method["returnType"]["qualType"]]
            for place, parameter in enumerate(inside(method, "ParmVarDecl"), 2):
                theirs.append(facts.get("arguments", {}).get(place, {}))
                ours.append(parameter["type"]["qualType"])
            # PyObjC keeps one signature for a selector, and its owners may differ in sign.
            owners = sum(selector == method["name"] for _, selector in apple.methods)
            spell = str.lower if owners > 1 else str
            agree = all(
                spell(codes.get(own, "@")) == spell(re.sub(r"^[@^].*", "@", fact["type"].decode()))
                for own, fact in zip(ours, theirs, strict=True)
                if "type" in fact
            )
            if not agree or (node["name"], method["name"]) not in apple.methods:
                yield method["name"]


def test_the_double_declares_what_apple_does(apple):
    assert list(differences(HEADER, apple)) == []


@each(
    "fault",
    [
        ("(void)commit", "(void)submit", "submit"),
        ("- (void)waitUntilCompleted", "- (void)endEncoding", "endEncoding"),
        ("offset:(NSUInteger)offset", "offset:(BOOL)offset", "setBuffer:offset:atIndex:"),
        ("NSUInteger maxBufferLength", "MTLSize maxBufferLength", "maxBufferLength"),
        ("Apple7 = 1007", "Apple7 = 1008", "MTLGPUFamilyApple7"),
        ("MTLGPUFamily : NSInteger", "MTLGPUFamily : NSUInteger", "supportsFamily:"),
        ("NSUInteger width, height, depth;", "NSUInteger height, width, depth;", "MTLSize"),
    ],
)
def test_a_planted_fault_is_caught(apple, fault):
    right, wrong, name = fault
    assert list(differences(HEADER.replace(right, wrong), apple)) == [name]
