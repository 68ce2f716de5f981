"""The harness behind `tinsmith bench`, which checks and times your own kernels too.

    case = bench.Case("double", [(4096, 4096)], my_double, reference=lambda x: 2 * x)
    report = bench.run([case], dtypes=["float32", "bfloat16"])

docs/bench.md has the rest.
"""

from .case import Case, Input
from .harness import run
from .results import Outcome, Report, Result

__all__ = ["Case", "Input", "Outcome", "Report", "Result", "run"]
