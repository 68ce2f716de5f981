"""Which tests run on a slow variant, so that its cost does not multiply by ops, dtypes and layouts.

On a simulated one, each new combination of those is a run of the C++ compiler.
"""

from collections import Counter, defaultdict

from support.variants import is_simulated


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_worth_its_compiles(item, device):
    parameters = parameters_of(item)
    if device.endswith("-tight"):
        # test_known_faults.py reaches every kind of kernel.
        is_optional = item.path.parent.name == "ops" and item.path.name != "test_known_faults.py"
        return not is_optional and parameters.get("dtype", "float32") == "float32"
    marker = item.get_closest_marker("simulated")
    return not marker or all(parameters[name] in values for name, values in marker.kwargs.items())


def covering(cases):
    """The fewest of one test's cases that have each value of each parameter, more or less."""
    values = {case: {(k, repr(v)) for k, v in parameters_of(case).items()} for case in cases}
    left, uses = set().union(*values.values()), Counter()
    while left:
        best = max(cases, key=lambda c: (len(values[c] & left), -sum(uses[v] for v in values[c])))
        left -= values[best]
        uses.update(values[best])
        yield best


def sampled(items, on_every_variant):
    kept, by_test = set(), defaultdict(list)
    for item in items:
        device = parameters_of(item).get("device", "")
        compiles = is_simulated(device.removesuffix("-tight"))
        if compiles and not is_worth_its_compiles(item, device):
            continue
        is_slow = compiles or device == "cpu-neon" or on_every_variant
        if device and is_slow and "ops" in item.path.parts[-3:-1]:
            by_test[item.path, item.originalname, device].append(item)
        else:
            kept.add(item)
    kept.update(case for cases in by_test.values() for case in covering(cases))
    return [item for item in items if item in kept]
