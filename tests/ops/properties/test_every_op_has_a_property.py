import importlib
from pathlib import Path

from coverage_of_ops import COVERED

from tinsmith import _core


def test_every_op_has_a_property():
    for path in Path(__file__).parent.glob("test_*_properties.py"):
        importlib.import_module(path.stem)
    assert {name for name in dir(_core.ops) if not name.startswith("_")} == COVERED
