"""Which tests run on a slow variant, so that its cost does not multiply by ops, dtypes and layouts.

On a simulated one, each new combination of those is a run of the C++ compiler.
"""

from collections import Counter, defaultdict
from pathlib import Path

from support.variants import is_simulated

# Cases that cost a compile, and reach only lines that others reach. A new case is not among them.
REPEATS_FILE = Path(__file__).parents[1] / "data/repeats.txt"
REPEATS = set(REPEATS_FILE.read_text().splitlines())
SLOWEST = ("cpu-neon", "cpu-sse2")
ON_TILES = {
    "test_attention.py",
    "test_attention_options.py",
    "test_quantized.py",
    "test_matmul.py",
    "test_known_faults.py",
    "test_layer_properties.py",
}


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_of_an_op(item):
    return "ops" in item.path.parts[-3:-1] or item.path.name == "test_fusion.py"


def is_worth_its_compiles(item, device):
    parameters = parameters_of(item)
    # test_known_faults.py reaches every kind of kernel. The double adds to `sim` only the host's
    # code, which reports a bad index too.
    needed = ["test_known_faults.py", "test_errors.py", *["test_index.py"] * (device == "metal")]
    if device != "sim" and is_of_an_op(item) and item.path.name not in needed:
        return False
    if device == "metal-tight" and item.path.parent.name == "graph":
        return False
    if device.endswith("-tight") and parameters.get("dtype", "float32") != "float32":
        return False
    marker = item.get_closest_marker("simulated")
    return not marker or all(parameters[name] in values for name, values in marker.kwargs.items())


def in_one_dtype(cases):
    """Where a test has other parameters, one dtype lets it share its pipelines with other tests."""
    names = parameters_of(cases[0]).keys()
    if "dtype" not in names or len(names) == 2 or "dtype" in cases[0].originalname:
        return cases
    dtypes = [parameters_of(case)["dtype"] for case in cases]
    chosen = "bfloat16" if "bfloat16" in dtypes else dtypes[0]
    narrowed = [case for case, dtype in zip(cases, dtypes, strict=True) if dtype == chosen]
    return narrowed if len(narrowed) * len(set(dtypes)) == len(cases) else cases


def covering(cases, uses):
    """At least one of a test's cases, with each value of each parameter that `uses` lacks."""
    values = {case: {(k, repr(v)) for k, v in parameters_of(case).items()} for case in cases}
    left = set().union(*values.values()) - uses.keys()
    while True:
        best = max(cases, key=lambda c: (len(values[c] & left), -sum(uses[v] for v in values[c])))
        left -= values[best]
        uses.update(values[best])
        yield best
        if not left:
            return


def is_a_repeat(item):
    is_on_double = is_simulated("metal") and item.path.name != "test_index.py"
    return (item.nodeid.replace("[metal", "[sim") if is_on_double else item.nodeid) in REPEATS


def sampled(items, on_every_variant):
    kept, by_test = set(), defaultdict(list)
    for item in items:
        device = parameters_of(item).get("device", "")
        if device in ("cuda-mma", "cuda-wgmma") and item.path.name not in ON_TILES:
            continue
        if (device in SLOWEST or on_every_variant) and item.get_closest_marker("large"):
            continue
        compiles = is_simulated(device.removesuffix("-tight"))
        if compiles and not is_worth_its_compiles(item, device):
            continue
        is_slow = compiles or device.startswith("cpu-") or on_every_variant
        is_slow = is_slow and (compiles or not item.get_closest_marker("unsampled"))
        if device and is_slow and is_of_an_op(item):
            by_test[item.path, item.originalname, device].append(item)
        else:
            kept.add(item)
    in_file = defaultdict(Counter)
    for (path, _, device), cases in by_test.items():
        uses = in_file[path, device] if device in SLOWEST or on_every_variant else Counter()
        kept.update(covering(in_one_dtype(cases) if is_simulated(device) else cases, uses))
    return [item for item in items if item in kept and not is_a_repeat(item)]
