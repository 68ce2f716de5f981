"""Makes tests of properties, and notes which ops have one."""

import numpy as np
from draws import Draw
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from support import each
from support.variants import is_simulated

COVERED = set()


def for_all(holds, *arguments):
    """Makes a test of a function of a Draw, on examples that follow from the test's name and from
    --hypothesis-seed."""

    def test(device, request):
        variant, asked = (
            request.node.callspec.params["device"],
            request.config.getoption("examples"),
        )
        is_slow = is_simulated(device.kind)
        is_sampled = variant.startswith("cpu-") or request.config.getoption("sample")

        @seed(f"{request.node.name} {request.config.getoption('hypothesis_seed')}")
        @settings(
            max_examples=asked or (1 if is_slow else 4 if is_sampled else 12),
            phases=[Phase.generate] if is_slow else [Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.data())
        def example(data):
            with np.errstate(all="ignore"):
                holds(Draw(data, is_slow and not asked), *arguments)

        example()

    return test


def for_ops(*names):
    """The same for each of these ops, whose name the function gets too."""
    COVERED.update(names)

    def make(holds):
        @each("name", names)
        def test(device, request, name):
            for_all(holds, name)(device, request)

        return test

    return make
