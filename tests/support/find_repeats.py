"""A plugin for `make repeats`, which writes the list of cases that `sim` leaves to --long.

Those that are left still reach each line of the shaders, run each kernel under usual and under
tight limits, and have a case of each test of graphs and each of the tile tables.
"""

from collections import Counter

import pytest

from support import sampling
from tinsmith import _core

sampling.REPEATS.clear()
COVERAGE = {}


@pytest.fixture(autouse=True)
def coverage(record_property):
    _core.take_coverage()
    yield
    reached = _core.take_coverage()
    record_property("coverage", {pipeline: sorted(lines) for pipeline, lines in reached.items()})


def pytest_runtest_logreport(report):
    if report.when == "teardown":
        COVERAGE[report.nodeid] = dict(report.user_properties)["coverage"]


def what_it_shows(case):
    test, is_tight = case.partition("[")[0], "sim-tight" in case
    shown = {test} if test.startswith("tests/graph") and not is_tight else set()
    shown |= {case} if "test_tile_tables" in test else set()
    for pipeline, lines in COVERAGE[case].items():
        shown.add((pipeline.partition("<")[0], is_tight))
        shown.update(line for line in lines if not line.startswith("<generated>"))
    return shown


def repeats():
    """Takes away the costliest case that shows nothing of its own, while there is one."""
    # A compile takes time by its lines, and as long as 80 of them to start.
    costs = {name: 80 + len(lines) for each in COVERAGE.values() for name, lines in each.items()}
    left = {case: what_it_shows(case) for case in sorted(COVERAGE)}
    witnesses = Counter(fact for shown in left.values() for fact in shown)
    users = Counter(pipeline for case in left for pipeline in COVERAGE[case])
    while spare := [case for case in left if all(witnesses[fact] > 1 for fact in left[case])]:
        case = max(spare, key=lambda c: sum(costs[name] / users[name] ** 2 for name in COVERAGE[c]))
        witnesses.subtract(left.pop(case))
        users.subtract(COVERAGE[case].keys())
    # One that needs no compile of its own may stay.
    return sorted(case for case in COVERAGE if not all(users[name] for name in COVERAGE[case]))


def pytest_sessionfinish(session, exitstatus):
    if exitstatus == 0 and not hasattr(session.config, "workerinput"):
        sampling.REPEATS_FILE.write_text("".join(f"{case}\n" for case in repeats()))
