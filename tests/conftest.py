"""Runs the op suite on each device, and on each under other limits and instruction sets."""

import gc
import re

import pytest

import tinsmith as ts
from support import with_stdlib
from support.lint import by_source, compile_with_xcrun, lint_pipelines
from support.sampling import REPEATS, parameters_of, sampled
from support.tools import imported
from support.variants import VARIANTS, applied
from tinsmith import _core
from tinsmith._lint import lint

OPTIONAL_MARKERS = ["huge", "from_source", "long"]

# At the usual threshold, a tenth of the time goes in looking for cycles among PyTorch's objects.
gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="run the op suite on these variants only")
    parser.addoption("--nvrtc", action="store_true", help="compile simulated shaders for CUDA")
    parser.addoption("--sm", type=int, default=90, help="the architecture that --nvrtc is for")
    parser.addoption("--msl-lint", action="store_true", help="lint each shader that a test made")
    parser.addoption("--xcrun", help="give those shaders to Apple's compiler, as metal3.2 or so")
    parser.addoption("--sample", action="store_true", help="sample every variant's op suite")
    for marker in OPTIONAL_MARKERS:
        flag = f"--{marker.replace('_', '-')}"
        parser.addoption(flag, action="store_true", help=f"run the tests marked {marker} too")
    parser.addoption("--examples", type=int, help="examples for each property, on every variant")


def pytest_report_header():
    return f"tinsmith variants: {', '.join(VARIANTS)}"


def pytest_configure(config):
    for name in config.getoption("device") or []:
        if name not in VARIANTS:
            raise pytest.UsageError(f"--device {name} is not among {', '.join(VARIANTS)}")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("devices")
        chosen = metafunc.config.getoption("device") or VARIANTS
        names = [name for name in chosen if marker is None or name in marker.args]
        metafunc.parametrize("device", names, indirect=True)


def is_wanted(item):
    if not isinstance(parameters_of(item).get("device", ""), str):
        return False  # None of the test's devices is here.
    return all(map(item.config.getoption, filter(item.get_closest_marker, OPTIONAL_MARKERS)))


def pytest_collection_modifyitems(config, items):
    kept = list(filter(is_wanted, items))
    if config.getoption("xcrun"):
        REPEATS.clear()  # Apple's compiler is to see their pipelines too.
    if not (config.getoption("long") or config.getoption("examples")):
        kept = sampled(kept, config.getoption("sample"))
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test once it computes in bfloat16 on a Mac that has none, such as GitHub's."""
    try:
        return (yield)
    except ts.DeviceError as error:
        if str(error).startswith("computing in bfloat16 on metal needs"):
            pytest.skip(str(error))
        raise


@pytest.fixture(scope="session")
def is_new_to(request, tmp_path_factory):
    """A tool passes over a pipeline if it has seen each of its choices in another, in any worker.

    A size, which is told by being a multiple of 8, is no choice.
    """
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if hasattr(request.config, "workerinput") else own) / "seen"
    folder.mkdir(exist_ok=True)
    asked = set()

    def is_new(tool, entry):
        if (tool, entry) in asked:
            return False
        asked.add((tool, entry))
        kernel, *arguments = re.split("[<,>] ?", entry)
        marks = [
            folder / f"{tool} {kernel} {place} {value}"
            for place, value in enumerate(arguments)
            if not value.isdigit() or int(value) % 8 != 0 or value == "0"
        ]
        unseen = [mark for mark in marks if not mark.exists()]
        for mark in unseen:
            mark.touch()
        return bool(unseen) or request.config.getoption("long")

    return is_new


@pytest.fixture(scope="session")
def devices_to_lint(request, is_new_to):
    """Their pipelines are linted together after the last test, with one run of clang for a file."""
    devices = {}
    yield devices
    made = [name for device in devices.values() for name in _core.compiled_pipelines(device)]
    new = [(file, entry) for file, entry in made if is_new_to("lint", entry)]
    if request.config.getoption("msl_lint") and (findings := lint_pipelines(new)):
        pytest.fail("\n".join(["the MSL lint found:", *map(str, findings)]), pytrace=False)
    standard = request.config.getoption("xcrun")
    if standard and (complaints := compile_with_xcrun(by_source(made), standard)):
        pytest.fail("\n".join(complaints), pytrace=False)


@pytest.fixture(scope="session")
def give_to_nvrtc(request, is_new_to):
    """With --nvrtc, checks a kernel. Code takes far longer, and is made once for each `kind`."""
    option = request.config.option

    def give(source, entry, kind=None, is_built_in=True, sm=option.sm):
        if option.nvrtc:
            makes_code = option.long or (kind is not None and is_new_to("ptxas", f"any<{kind}>"))
            code = _core.compile_for_cuda(source, entry, sm, is_built_in, makes_code)
            assert (b".text.tinsmith_entry" in code) == makes_code

    return give


@pytest.fixture
def device(request, is_new_to, devices_to_lint, give_to_nvrtc):
    """The device of one variant, which is the default device during the test."""
    with applied(VARIANTS[request.param]) as chosen:
        devices_to_lint[chosen.kind] = chosen
        yield chosen
        ts.synchronize()
    if request.param == "sim" and request.config.getoption("nvrtc"):
        for file, entry in _core.compiled_pipelines(chosen):
            if is_new_to("nvrtc", entry):
                # test_shaders.py makes code of each kernel, but not with these instructions.
                unit = parameters_of(request.node).get("unit")
                has_own_ptx = unit in (_core.MatrixUnit.mma, _core.MatrixUnit.wgmma)
                kind = f"{entry.partition('<')[0]} {unit}" if has_own_ptx else None
                give_to_nvrtc(_core.shader_source(file), entry, kind)


@pytest.fixture
def check_generated(request, is_new_to, give_to_nvrtc):
    """Applies --msl-lint, --xcrun and --nvrtc to the shaders that fusion wrote for a graph."""
    option = request.config.getoption

    def check(graph):
        variant = parameters_of(request.node)["device"]
        for source, entry in _core.generated_shaders(graph):
            if option("xcrun"):
                assert not compile_with_xcrun({source: [entry]}, option("xcrun"))
            if variant != "sim":
                continue
            kernel = entry.partition("<")[0]
            if option("msl_lint") and is_new_to("lint", f"fused<{request.node.originalname}>"):
                assert not lint(source, [entry], version=410)
            if is_new_to("nvrtc", f"{kernel}<{request.node.originalname}>"):
                give_to_nvrtc(source, entry)

    return check


@pytest.fixture
def torch(device):
    """A PyTorch that can use the device's memory."""
    torch = imported("torch")
    if device.kind == "cuda" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    yield torch
    if device.kind == "cuda":
        torch.cuda.synchronize()


def kind_of_source(test):
    """Only making code shows a function that the library lacks, so each test of it does."""
    return test.originalname if test.path.name.startswith("test_stdlib") else test.path.name


@pytest.fixture
def build(device, request, give_to_nvrtc):
    """Makes a kernel of a Library or of source. With --nvrtc, `sim` compiles it for CUDA too."""

    def make(source, name="probe", constants=None):
        if not isinstance(source, ts.Library):
            source = ts.Library(with_stdlib(source))
        kernel = source.kernel(name, constants)
        if device.kind == "sim":
            give_to_nvrtc(kernel._native.source, kernel.name, kind_of_source(request.node), False)
        return kernel

    return make


@pytest.fixture
def portable_python_kernels(request, monkeypatch, is_new_to, give_to_nvrtc):
    """Applies --msl-lint and --nvrtc to the MSL that each @ts.kernel compiles."""

    def checked_library(text):
        library = ts.Library(text)
        # Only the simulator has this check.
        text = "#define WITHIN(index, ...) (index)\n" + text.replace("msl_detail::within", "WITHIN")
        kernel = f"{library.kernels[0].name}<{request.node.originalname}>"
        if not is_new_to("python", kernel):
            return library
        if request.config.getoption("msl_lint"):
            assert lint(text) == []
        give_to_nvrtc(text, library.kernels[0].name, kind_of_source(request.node), False)
        return library

    monkeypatch.setattr("tinsmith._dsl.variants.Library", checked_library)
