import json

import numpy as np
import pytest
import safetensors.numpy

import tinsmith as ts
from support import assert_same, each, place, random
from tinsmith.bench.references import ALL_DTYPES

pytestmark = pytest.mark.devices("cpu", "cuda")
SUFFIXES = [".safetensors", ".npz"]


@each("suffix", [*SUFFIXES, ".NPZ"])
def test_round_trip(device, tmp_path, suffix):
    arrays = {name: random((3, 5), name) for name in ALL_DTYPES}
    arrays |= {"file": random(()), "é/空": random((0, 2))}
    if suffix != ".safetensors":
        del arrays["bfloat16"]
    ts.save(tmp_path / f"a{suffix}", {name: place(x, "transposed") for name, x in arrays.items()})
    loaded = ts.load(str(tmp_path / f"a{suffix}"))
    assert loaded.keys() == arrays.keys()
    for name, tensor in loaded.items():
        assert (tensor.device, tensor.readonly) == (device, False)
        assert_same(tensor, arrays[name])


def test_numpys_own_file(device, tmp_path):
    x = np.asfortranarray(random((3, 5))).astype(">f4")
    np.savez_compressed(tmp_path / "a.npz", x=x)
    assert ts.load(tmp_path / "a.npz")["x"].tolist() == x.tolist()
    np.savez(tmp_path / "a.npz", x=np.array([print], object))
    with pytest.raises(ValueError, match=r"a\.npz.*Object arrays"):
        ts.load(tmp_path / "a.npz")


def test_shards(device, tmp_path):
    shards = {name: f"model-{name}.safetensors" for name in "ab"}
    for name, shard in shards.items():
        safetensors.numpy.save_file({name: random(3)}, tmp_path / shard)
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": shards}, indent=1), "utf-8-sig", newline="\r\n")
    assert ts.load(index).keys() == ts.load(tmp_path).keys() == {"a", "b"}
    for wrong, message in [
        (shards["a"], "'b' is not in the shard"),
        ("../b", "outside its folder"),
    ]:
        index.write_text(json.dumps({"weight_map": shards | {"b": wrong}}))
        with pytest.raises(ValueError, match=message):
            ts.load(tmp_path)


@each("suffix", SUFFIXES)
def test_a_cut_file_is_refused(device, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    ts.save(path, {"x": ts.ones(100)})
    whole = path.read_bytes()
    for length in (0, 5, 40, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"a{suffix}: it is damaged"):
            ts.load(path)
    with pytest.raises(FileNotFoundError):
        ts.load(tmp_path / f"b{suffix}")


def test_a_failed_save_leaves_the_old_file(device, tmp_path):
    path, link = tmp_path / "a.npz", tmp_path / "link.npz"
    ts.save(path, {"x": [1]})
    path.chmod(0o640)
    link.symlink_to(path)
    with pytest.raises(TypeError, match="npz lacks"):
        ts.save(link, {"x": [2], "y": ts.ones(1, ts.bfloat16)})
    assert ts.load(path)["x"].tolist() == [1]
    ts.save(link, {"x": [3]})
    assert (ts.load(path)["x"].tolist(), path.stat().st_mode & 0o777) == ([3], 0o640)
    assert sorted(tmp_path.iterdir()) == [path, link]
