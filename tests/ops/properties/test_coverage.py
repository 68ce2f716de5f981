import importlib
from pathlib import Path

from laws import COVERED

import tinsmith as ts
from tinsmith import _core
from tinsmith.bench.references import ROWS


def test_every_op_has_a_row_and_a_property():
    for path in Path(__file__).parent.glob("test_*_properties.py"):
        importlib.import_module(path.stem)
    ops = {name for name in dir(_core.ops) if name in ts.__all__}
    assert {name.partition("-")[0] for name in ROWS} == ops
    assert set(ROWS) == COVERED
