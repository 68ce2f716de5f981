"""How many examples each variant takes, and from which seed."""

import numpy as np
import pytest
from draws import Draw
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from support.variants import is_simulated


@pytest.fixture
def for_all(device, request):
    """Checks a property, which takes a Draw, on examples that follow from the test's name and from
    --hypothesis-seed."""
    variant, asked = request.node.callspec.params["device"], request.config.getoption("examples")
    is_slow = is_simulated(device.kind)
    is_frugal = is_slow and not asked
    # `sim` and the double share compiled pipelines, so they take the same examples.
    name = request.node.name.replace(variant, "") if is_frugal else request.node.name

    def check(holds, *arguments):
        @seed(f"{name} {request.config.getoption('hypothesis_seed')}")
        @settings(
            max_examples=asked or (1 if is_slow else 4 if variant.startswith("cpu-") else 12),
            phases=[Phase.generate] if is_slow else [Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.data())
        def example(data):
            with np.errstate(all="ignore"):
                holds(Draw(data, is_frugal), *arguments)

        example()

    return check
