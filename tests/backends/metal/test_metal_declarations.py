"""The double's Foundation.h, Metal.h and CoreML.h against Apple's API, as macOS wheels record it.

PyObjC's metadata has the selectors' types, the enums and the structs. metal-cpp, which mlx-metal
ships, says which class owns which selector.
"""

import ast
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import each, wheels
from support.tools import clang

DOUBLE = Path(__file__).parent / "double"
FRAMEWORKS = ("Foundation", "Metal", "CoreML")
HEADER = "".join((DOUBLE / f"{name}/{name}.h").read_text() for name in FRAMEWORKS)
HEADER = re.sub(r"#import .*|#include <os/.*|API_AVAILABLE\(macos.*?\)\)", "", HEADER)
# No wheel records these: PyObjC lists only what it can't learn from the runtime.
UNRECORDED = {("NSObject", "new"), ("NSArray", "firstObject"), ("NSDictionary", "allValues")}
UNRECORDED |= {("MLMultiArray", name) for name in ("dataType", "shape", "strides")}

# PyObjC's type encodings. Any other type is an object or a pointer.
CODES = {
    "void": "v",
    "BOOL": "Z",
    "NSUInteger": "Q",
    "NSInteger": "q",
    "uint64_t": "Q",
    "long long": "q",
    "double": "d",
    "MTLBarrierScope": "Q",
    "MTLResourceOptions": "Q",
    "MTLPipelineOption": "Q",
    "MTLTextureUsage": "Q",
    "MTLOrigin": "{MTLOrigin=QQQ}",
    "MTLSize": "{MTLSize=QQQ}",
}


class AppleApi:
    def __init__(self):
        self.enums, self.structs, self.types, self.methods = {}, {}, {}, set()
        self.constants = set()
        self.read_pyobjc(wheels.unpacked(wheels.PYOBJC_COREML) / "CoreML/_metadata.py")
        # Of Core ML's few protocols, the layer's is the only one that the double declares.
        self.required = {name for name, facts in self.types.items() if facts.get("required")}
        self.methods |= {
            ("MLCustomLayer", name) for name, facts in self.types.items() if "required" in facts
        }
        self.read_pyobjc(wheels.unpacked(wheels.PYOBJC_METAL) / "Metal/_metadata.py")
        self.read_pyobjc(wheels.unpacked(wheels.PYOBJC_COCOA) / "Foundation/_metadata.py")
        self.read_metal_cpp("Metal", "MTL")
        self.read_metal_cpp("Foundation", "NS")

    def read_pyobjc(self, file):
        metadata = file.read_text()
        self.enums |= {
            name: int(value) for name, value in re.findall(r"\$(\w+)@(\d+)(?=\$)", metadata)
        }
        self.constants.update(re.findall(r"\$(\w+)(?=\$|@\D)", metadata))
        for call in ast.walk(ast.parse(metadata)):
            if not isinstance(call, ast.Call):
                continue
            function = ast.unparse(call.func)
            if function not in ("r", "objc.createStructType"):
                continue
            try:
                first, second, third, *_ = map(ast.literal_eval, call.args)
            except ValueError:
                continue  # Its types depend on the architecture.
            if function == "r":
                self.types[second.decode()] = third
                # It files every protocol's methods under NSObject.
                if first != b"NSObject":
                    self.methods.add((first.decode(), second.decode()))
            else:
                codes = second.decode().partition("=")[2].removesuffix("}")
                self.structs[first.partition(".")[2]] = (third, codes)

    def read_metal_cpp(self, framework, prefix):
        folder = wheels.mlx_includes() / "metal_cpp" / framework
        source = "".join(file.read_text() for file in folder.glob("*.hpp"))
        selectors = dict(re.findall(r'_PRIVATE_DEF_SEL\((\w+),\s*"([\w:]+)"\)', source))
        method = rf"^_{prefix}_INLINE .*?{prefix}::(\w+)::\w+\(.*\n\{{\n.*_PRIVATE_SEL\((\w+)\)"
        for owner, key in re.findall(method, source, re.MULTILINE):
            self.methods.add((prefix + owner, selectors.get(key)))


@pytest.fixture(scope="module")
def apple():
    return AppleApi()


def declarations(header):
    flags = "-x objective-c++ -target arm64-apple-macos13 -ffreestanding -fobjc-arc -fsyntax-only"
    command = [clang(), *flags.split(), "-Xclang", "-ast-dump=json", "-"]
    dump = subprocess.run(command, input=header, capture_output=True, text=True, check=True).stdout
    return json.loads(dump)["inner"]


def inside(node, kind):
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def constant_value(node):
    return int(node["value"]) if "value" in node else constant_value(node["inner"][0])


def encoding(fact):
    return re.sub(r"^[nNo]?[@^].*", "@", os.fsdecode(fact["type"]))


def block_agrees(own, fact, codes):
    """A block's first argument is itself."""
    ours = [codes.get(each, "@") for each in own.partition(")(")[2][:-1].split(", ")]
    return ours == [encoding(each) for each in fact["callable"]["arguments"].values()][1:]


def differences(header, apple):
    nodes = declarations(header)
    optional = "".join(re.findall(r"@optional(.*?)@end", header, re.DOTALL))
    codes = CODES | {
        node["name"]: "q" if node["fixedUnderlyingType"]["qualType"] == "NSInteger" else "Q"
        for node in nodes
        if node["kind"] == "EnumDecl" and "name" in node
    }
    for node, next_node in itertools.pairwise([*nodes, {}]):
        for constant in inside(node, "EnumConstantDecl"):
            if apple.enums.get(constant["name"]) != constant_value(constant):
                yield constant["name"]
        if node["kind"] == "LinkageSpecDecl":
            yield from {each["name"] for each in inside(node, "VarDecl")} - apple.constants
        # A struct has no name but that of the typedef after it.
        if (fields := inside(node, "FieldDecl")) and next_node["name"].startswith(("MTL", "NS")):
            names = [field["name"] for field in fields]
            types = "".join(codes.get(field["type"]["qualType"], "?") for field in fields)
            if apple.structs.get(next_node["name"]) != (names, types):
                yield next_node["name"]
        for method in inside(node, "ObjCMethodDecl"):
            if (node["name"], method["name"]) in UNRECORDED:
                continue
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
                spell(codes.get(own, "@")) == spell(encoding(fact))
                for own, fact in zip(ours, theirs, strict=True)
                if "type" in fact
            )
            if node["name"] == "MLMultiArray":
                agree &= block_agrees(ours[-1], theirs[-1], codes)
            if node["name"] == "MLCustomLayer":
                is_optional = f"){method['name'].partition(':')[0]}:" in optional
                agree &= is_optional != (method["name"] in apple.required)
            if not agree or (node["name"], method["name"]) not in apple.methods:
                yield method["name"]


def test_the_double_declares_what_apple_does(apple):
    assert list(differences(HEADER, apple)) == []


@each(
    ("right", "wrong", "name"),
    [
        ("(void)enqueue", "(void)submit", "submit"),
        ("- (void)waitUntilCompleted", "- (void)endEncoding", "endEncoding"),
        ("offset:(NSUInteger)offset", "offset:(BOOL)offset", "setBuffer:offset:atIndex:"),
        ("NSUInteger maxBufferLength", "MTLSize maxBufferLength", "maxBufferLength"),
        ("Apple7 = 1007", "Apple7 = 1008", "MTLGPUFamilyApple7"),
        ("MTLGPUFamily : NSInteger", "MTLGPUFamily : NSUInteger", "supportsFamily:"),
        ("NSUInteger width, height, depth;", "NSUInteger height, width, depth;", "MTLSize"),
        ("* localizedDescription", "* localisedDescription", "localisedDescription"),
        (
            "stringWithUTF8String:(const char*)",
            "stringWithUTF8String:(long long)",
            "stringWithUTF8String:",
        ),
        ("Float16 = 0x10010", "Float16 = 0x10016", "MLMultiArrayDataTypeFloat16"),
        ("const MLModelErrorDomain", "const MLErrorDomain", "MLErrorDomain"),
        ("evaluateOnCPUWithInputs", "evaluateOnCpu", "evaluateOnCpu:outputs:error:"),
        ("(BOOL)setWeightData", "(void)setWeightData", "setWeightData:error:"),
        ("@optional", "", "encodeToCommandBuffer:inputs:outputs:error:"),
        ("const void* bytes, NSInteger size", "const void* bytes", "getBytesWithHandler:"),
        ("NSInteger minorVersion", "int minorVersion", "NSOperatingSystemVersion"),
        (
            "NSInteger code;",
            "NSInteger code;\n@end\n@interface NSDate : NSObject",
            "localizedDescription",
        ),
    ],
)
def test_a_planted_fault_is_caught(apple, right, wrong, name):
    assert list(differences(HEADER.replace(right, wrong), apple)) == [name]
