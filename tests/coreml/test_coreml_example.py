"""The model that examples/coreml_model.py writes, read back with coremltools."""

import json
import re

from support import run_python
from support.installs import ROOT
from support.tools import require

WRITE_AND_READ = """
import runpy, sys

# coremltools would spend seconds importing these for its converters.
sys.modules.update(torch=None, transformers=None)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")

from coremltools.models.utils import load_spec
from google.protobuf.json_format import MessageToJson

print(MessageToJson(load_spec(sys.argv[1])))
"""


def test_the_model_names_the_layer(tmp_path):
    require("coremltools")
    command = [ROOT / "examples/coreml_model.py", tmp_path / "product.mlmodel", "--sizes"]
    spec = json.loads(run_python(WRITE_AND_READ, *command, 5, 1, 9, 70).stdout)
    (layer,) = spec["neuralNetwork"]["layers"]
    header = (ROOT / "csrc/coreml/include/tinsmith_coreml.h").read_text()
    assert [layer["custom"]["className"]] == re.findall(r"@interface (\w+)", header)
    assert (layer["input"], layer["output"]) == (["a", "b"], ["out"])
    assert "weights" not in layer["custom"]
    features = spec["description"]["input"] + spec["description"]["output"]
    assert {each["name"]: each["type"]["multiArrayType"] for each in features} == {
        "a": {"shape": ["5", "1", "9"], "dataType": "FLOAT32"},
        "b": {"shape": ["5", "9", "70"], "dataType": "FLOAT32"},
        "out": {"shape": ["5", "1", "70"], "dataType": "FLOAT32"},
    }
