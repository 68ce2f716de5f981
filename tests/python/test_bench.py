import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import tinsmith as ts
from support.tools import require
from tinsmith import bench, cli
from tinsmith.bench import contenders, groups, storage, timing
from tinsmith.bench.harness import measure
from tinsmith.bench.operands import make_operands
from tinsmith.bench.table import FROM_ROWS, FUSED, OPS, QUANTIZED, make_case

SAMPLE = Path(__file__).parent.parent / "data" / "bench-v1.json"
CPU = ts.Device("cpu")
# One of each rank.
SHAPES = ["16", "37x66", "9x33x17", "2x3x10x8", "2x4x2x16x8", "2x3x2x3x2x3"]
# Past the sizes at which operands come from the pool, and checks take a sample.
LARGE = (2100, 2050)


def command(*arguments):
    return cli.main(["bench", "--device", "cpu", *map(str, arguments)])


def outcome_of(case, dtype="float32"):
    return measure(case, dtype, [contenders.Tinsmith(CPU)], seconds=0).ours


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def doubling(op=lambda x: x + x, **options):
    return bench.Case("double", [(64, 32)], op, lambda x: 2 * x, **options)


@pytest.mark.parametrize(
    ("peer", "dtype"),
    [("numpy", "float32"), ("torch", "bfloat16"), ("onnxruntime", "float32"), ("mlx", "float16")],
)
def test_every_op_and_its_equivalents_are_right(peer, dtype, tmp_path):
    for package in contenders.PEERS[peer].packages:
        require(package)
    shapes = [f"--shape={shape}" for shape in SHAPES]
    saved = tmp_path / "run.json"
    assert command("--check", "--peer", peer, "--dtype", dtype, "--json", saved, "*", *shapes) == 0
    results = storage.load(saved).results
    assert {result.op for result in results} == set(OPS)
    problems = {each.op: detail for each in results if (detail := each.outcomes[peer].detail)}
    may_lack = problems.keys() & {*FROM_ROWS, *FUSED, *QUANTIZED}
    assert problems == dict.fromkeys(may_lack, "the case has no equivalent")


@pytest.mark.parametrize("kind", ["cpu", "cuda", "sim"])
def test_each_kind_of_device_has_shapes_for_every_op(kind):
    device = type("Device", (), {"kind": kind})
    cases = [groups.copy_case(device), *groups.select(device, [], groups.GROUPS, [])]
    assert {case.name for case in cases} == set(OPS)


def test_a_result_that_must_overflow_is_right():
    case = ["floor_divide", "--shape=1024x1024", "--dtype=float16"]
    assert command("--check", "--peer", "none", *case) == 0


def test_a_wrong_result_fails_the_run_and_is_not_timed(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(ts, "softmax", ts.sigmoid)
    saved = tmp_path / "run.json"
    assert command("softmax", "--shape=8x64", "--peer=numpy", "--seconds=1e-3", "--json", saved)
    assert "WRONG: tinsmith, softmax 8x64, float32: off by" in capsys.readouterr().out
    copy, softmax = storage.load(saved).results
    assert copy.ratio("numpy") > 0
    assert (softmax.ours.status, softmax.ours.seconds) == ("wrong", None)


def spoilt(case, key, value):
    def op(*operands):
        result = case.op(*operands)
        result[key] = value(result[key])
        return result

    return dataclasses.replace(case, op=op)


@pytest.mark.parametrize("name", ["copy-transposed", "softmax", "sum-columns", "take"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_sample_sees_faults_at_the_ends_and_between(name, dtype):
    case = make_case(name, LARGE)
    assert outcome_of(case, dtype).status == "ok"
    for key in [0, -1, (..., -1), slice(1000, 1200)]:
        assert outcome_of(spoilt(case, key, lambda x: x * 1.05), dtype).status == "wrong", key
    assert outcome_of(spoilt(case, -1, lambda _: np.nan), dtype).status == "wrong"
    short = dataclasses.replace(case, op=lambda *operands: case.op(*operands)[:-1])
    assert "shape" in outcome_of(short, dtype).detail


def test_a_large_whole_reduction_is_checked_in_stages():
    case = make_case("sum-all", LARGE)
    assert outcome_of(case).status == "ok"
    assert outcome_of(dataclasses.replace(case, op=lambda x: ts.sum(x[:-1]))).status == "wrong"
    bad_stage = dataclasses.replace(case, stage=spoilt(case.stage, -1, lambda x: x + 1))
    assert "sum-rows, which its reference needs" in outcome_of(bad_stage).detail


def test_a_sample_keeps_query_heads_with_their_key_head():
    case = make_case("attention-prefill", (1, 32, 16, 128, 128))
    assert outcome_of(case).status == "ok"
    assert outcome_of(spoilt(case, (0, -2), lambda x: -x)).status == "wrong"


def test_large_operands_do_not_repeat_themselves():
    x, y = (
        each.tensor.numpy() for each in make_operands(make_case("concat", LARGE), "float32", CPU)
    )
    assert len(np.unique(x[:, 0])) == len(x)
    assert (x == x.max()).sum() == 1
    assert (x == y).mean() < 1e-4
    assert abs(x.std() - 1) < 0.05


@pytest.mark.parametrize(
    ("equivalent", "report"),
    [
        (lambda np, x: 3 * x, "WRONG: numpy, double 64x32, float32: off by"),
        (lambda np, x: 1 / 0, "FAILED: numpy, double 64x32, float32: ZeroDivisionError"),
        (None, "numpy sat out 1 of the cases: the case has no equivalent"),
    ],
)
def test_a_peer_that_drops_out_is_named(equivalent, report, capsys):
    case = doubling(peers={"numpy": equivalent} if equivalent else {})
    assert bench.run([case], device="cpu", peers=["numpy"], seconds=0).ok
    assert report in capsys.readouterr().out


def test_your_own_kernel_is_held_against_a_copy_and_its_tolerance(monkeypatch):
    monkeypatch.setattr(groups, "_LARGE", ([], [(64, 64)]))
    report = bench.run([doubling()], device="cpu", dtypes=[ts.float16], seconds=1e-3)
    copy, double = report.results
    assert (copy.op, double.bytes, report.peers) == ("copy", 2 * 64 * 32 * 2, [])
    assert report.share_of_copy(double) > 0
    rough = doubling(lambda x: x * 2.001)
    assert not bench.run([rough], device="cpu", seconds=0).ok
    assert bench.run([dataclasses.replace(rough, tolerance=1e-3)], device="cpu", seconds=0).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": "r.->c."}, "same letters"),
        ({"axes": "r->r"}, "ranks"),
        ({"tolerance": {"float16": 1}}, "no entry for float32"),
    ],
)
def test_a_badly_made_case_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        bench.run([doubling(**options)], device="cpu", seconds=0)


def test_contenders_take_turns_and_rotate_their_operands():
    calls = []
    loops = [
        timing.Loop(lambda x, name=name: calls.append((name, x)), [[0], [1], [2]], lambda: None)
        for name in "ab"
    ]
    timing.time_in_turn(loops, 1e-4, share_cores=False)
    turns = [name for place, (name, _) in enumerate(calls) if name != calls[place - 1][0]]
    assert turns == ["a", "b"] * (1 + timing.ROUNDS)
    seen = [x for name, x in calls if name == "a"]
    assert seen == [place % 3 for place in range(len(seen))]


def test_filters_and_parts(capsys):
    def listed(*arguments):
        assert command("--list", *arguments) == 0
        return [tuple(line.split()[1:3]) for line in capsys.readouterr().out.splitlines()]

    assert {op for op, _ in listed("sum", "*norm", "--group=memory")} == {
        *("sum-rows", "sum-columns", "sum-all", "rms_norm", "layer_norm")
    }
    assert listed("softmax", "rope-half", "--shape=3x5") == [("softmax", "3x5")]
    assert sorted(listed("--part=1/2") + listed("--part=2/2")) == sorted(listed())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--device tpu", "tpu"),
        ("--device meta", "meta"),
        ("nothing", "no op is named like 'nothing'"),
        ("take --group rows", "rows has no op named like take"),
        ("addmm --shape 4x4", "m x k x n"),
        ("rope --shape 1x1x1x3", "even"),
        ("--peer cupy", "does not run on cpu"),
        ("--seconds nan", "seconds is nan"),
        ("--threads 0", "from 1 to"),
        ("--plot chart.gif", ".svg or .png"),
        ("--json /missing/run.json", "/missing/run.json"),
        ("--compare /missing/old.json", "/missing/old.json"),
    ],
)
def test_bad_arguments_are_explained_before_the_run(arguments, message, capsys):
    assert command(*arguments.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_the_progress_bar_is_for_terminals_only(capsys, monkeypatch):
    arguments = ["softmax", "--shape=4x4", "--check", "--peer=none"]
    command(*arguments)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    command(*arguments)
    assert "] 1/2 softmax 4x4 float32" in capsys.readouterr().err


def test_a_saved_run_that_lacks_the_op(capsys):
    assert command("rope", "--load", SAMPLE) == 2
    assert "has no op named like 'rope'" in capsys.readouterr().err


def test_the_stored_sample_still_loads_and_saves(capsys, tmp_path):
    assert command("--load", SAMPLE, "--json", tmp_path / "again.json") == 0
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(SAMPLE.read_text())
    lines = words(capsys.readouterr().out)
    for expected in [
        # NumPy's copy is the faster, and so is the measure.
        "copy 1000x1000 1000.0 8.0 GB/s 80% 0.80x 2.00x",
        "softmax 1000x1000 2000.0 4.0 GB/s 40% 8.00x 2.00x",
        "sum-rows 1000x1000 400.0 10.0 GB/s 100% 0.50x WRONG",
        "addmm 1000x1000x1000 20000.0 0.100 TFLOP/s - FAILED",
        "numpy 2 2.00x 0.50x sum-rows 1000x1000",
        "best peer 2 1.00x 0.50x sum-rows 1000x1000",
    ]:
        assert expected in lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_compare_reads_a_file_that_an_editor_saved_again(encoding, capsys, tmp_path):
    slower = SAMPLE.read_text().replace('"seconds": 0.0004', '"seconds": 0.0012')
    (tmp_path / "old.json").write_bytes(slower.replace("\n", "\r\n").encode(encoding))
    assert command("sum", "--load", SAMPLE, "--compare", tmp_path / "old.json", "--peer=none") == 0
    assert "sum-rows 1000x1000 400.0 10.0 GB/s 100% 3.00x" in words(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[1]", "not written by"),
        (lambda text: text.replace("tinsmith-bench", "other"), "not written by"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "damaged: 'version'"),
        (lambda text: text.replace("0.0004", '"fast"'), "damaged: 'seconds'"),
        (lambda text: text.replace("0.0004", "NaN"), "damaged: 'seconds'"),
        (lambda text: text.replace('"bytes"', '"size"'), "damaged: 'bytes' is missing"),
    ],
)
def test_a_bad_file_is_explained(edit, message, capsys, tmp_path):
    (tmp_path / "old.json").write_text(edit(SAMPLE.read_text()))
    assert command("--compare", tmp_path / "old.json") == 2
    assert message in capsys.readouterr().err


def test_charts(tmp_path):
    require("matplotlib")
    assert command("--load", SAMPLE, "--group=memory", "--plot", tmp_path / "chart.svg") == 0
    for label in ["softmax", "numpy", "plain copy", "GB/s"]:
        assert f">{label}</text>" in (tmp_path / "chart.svg").read_text()
    assert command("--load", SAMPLE, "--plot", tmp_path / "chart.png") == 0
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
