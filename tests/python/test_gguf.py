import struct

import gguf
import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, numpy_dtype, random
from support.gguf_files import finish
from support.peak_memory import run_with_peak
from tinsmith.bench.weights import GGUF_FORMATS, seeded_blocks

KINDS = gguf.GGMLQuantizationType


def written(path, **tensors):
    """Each is an array, or blocks and their format."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "é"])
    for name, given in tensors.items():
        values, format = given if isinstance(given, tuple) else (given, None)
        writer.add_tensor(name, values, raw_dtype=format and KINDS[format.upper()])
    finish(writer)
    return path


def blocks_of(format, *shape):
    return seeded_blocks(format, shape, 1, np.random.default_rng(0)), format


def test_every_tensor_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("tinsmith._gguf.PIECE_BYTES", 5000)
    quantized = {format: blocks_of(format, 50, 256) for format in GGUF_FORMATS}
    quantized |= {"experts": blocks_of("q4_0", 3, 18, 64), "vector": blocks_of("q8_0", 64)}
    dense = {dtype: random((3, 5), dtype) for dtype in ("float32", "float16", "float64", "int16")}
    half = random((2, 4), "bfloat16")
    path = written(tmp_path / "Modèle.GGUF", **quantized, **dense, half=(half.view("u1"), "bf16"))
    loaded = ts.load(path, device="cpu")
    assert list(loaded) == [*quantized, *dense, "half"]
    for name, (blocks, format) in quantized.items():
        assert loaded[name].format == format
        assert_same(loaded[name].dequantize(), gguf.dequantize(blocks, KINDS[format.upper()]))
    for name, values in (dense | {"half": half.view(numpy_dtype("bfloat16"))}).items():
        assert_same(loaded[name], values)


def test_metadata_comes_as_python_values(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_custom_alignment(256)
    writer.add_array("nested", [["é", ""], ["b"]])
    writer.add_float32("real", 0.5)
    writer.add_tensor("x", random(3))
    finish(writer)
    tensors, metadata = ts.load_gguf(tmp_path / "a.gguf")
    assert_same(tensors["x"], random(3))
    general = {"general.architecture": "llama", "general.alignment": 256}
    assert metadata == general | {"nested": [["é", ""], ["b"]], "real": 0.5}


def test_tensors_go_to_the_device(device, tmp_path):
    path = written(tmp_path / "a.gguf", w=blocks_of("q4_0", 2, 32), norm=random(4))
    assert [each.device for each in ts.load(path).values()] == [device] * 2


@each(
    "damage",
    [
        (struct.pack("<QQI", 64, 7, KINDS.Q4_0), "the file ends before its last value"),
        (struct.pack("<QQI", 2**40, 2**40, KINDS.Q4_0), "the file ends before its last value"),
        (struct.pack("<QQI", 48, 2, KINDS.Q4_0), "no whole blocks of q4_0"),
        (struct.pack("<QQI", 64, 2, KINDS.IQ2_XS), "iq2_xs"),
        (struct.pack("<QQI", 64, 2, 999), "999"),
    ],
)
def test_a_bad_tensor_is_named(tmp_path, damage):
    path = written(tmp_path / "a.gguf", fine=random(4), weights=blocks_of("q4_0", 2, 64))
    path.write_bytes(path.read_bytes().replace(struct.pack("<QQI", 64, 2, KINDS.Q4_0), damage[0]))
    with pytest.raises(ValueError, match=rf"a\.gguf: 'weights': .*{damage[1]}"):
        ts.load(path)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = written(tmp_path / "a.gguf", weights=blocks_of("q8_0", 16, 32))
    whole = path.read_bytes()
    for length in [*range(0, 200, 3), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"a\.gguf: "):
            ts.load(path)


def test_a_damaged_count_is_refused_at_once(tmp_path):
    path = written(tmp_path / "a.gguf", weights=random(4))
    count = struct.pack("<IQ", gguf.GGUFValueType.STRING, 2)
    path.write_bytes(path.read_bytes().replace(count, struct.pack("<IQ", 0, 2**60)))
    with pytest.raises(ValueError, match="damaged"):
        ts.load(path)


def test_a_file_is_in_memory_once(tmp_path):
    blocks = np.tile(blocks_of("q4_k", 64, 4096)[0], (500, 1)), "q4_k"
    path = written(tmp_path / "a.gguf", first=blocks, second=blocks)
    source = """
        import gguf
        ts.ones((99, 99), device="cpu").sum()
        before = peak()
        loaded = ts.load(sys.argv[1], device="cpu")
        ts.linear(ts.ones((40, 4096), ts.float16, device="cpu"), loaded["first"])
        print(peak() - before)
    """
    assert int(run_with_peak(source, path).stdout) < 1.2 * path.stat().st_size
