"""Whatever is wrong with the cache of compiled shaders, it costs only time."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.devices("sim", "cuda")

ONE_KERNEL = "assert ts.exp([0.0]).item() == 1\n"
ANOTHER = "assert ts.negative([2.0]).item() == -2\n"
GIB = 2**30


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my cache/pipelines"


@pytest.fixture
def run(in_child, folder):
    """Returns each entry's inode, which changes when the entry is made again."""

    def run(before="", root=folder.parent):
        done = in_child(before + ONE_KERNEL, TINSMITH_CACHE_DIR=root)
        assert done.stderr == ""
        return {entry: entry.lstat().st_ino for entry in folder.glob("*")}

    return run


def cut_and_flip(first, second):
    first.write_bytes(first.read_bytes()[:100])
    data = bytearray(second.read_bytes())
    data[len(data) // 2] ^= 1
    second.write_bytes(data)


def swap(first, second):
    kept = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(kept)


def open_to_others_and_pipe(first, second):
    first.chmod(0o666)
    second.unlink()
    os.mkfifo(second, 0o600)


def test_entries_are_private_versioned_reused_and_made_again_if_damaged(run, folder):
    entries = run(ANOTHER)
    assert [entry.suffix for entry in entries] == [".v2", ".v2"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *entries])
    assert run(ANOTHER) == entries
    for damage in (cut_and_flip, swap, open_to_others_and_pipe):
        damage(*entries)
        damaged = {entry: entry.lstat().st_ino for entry in entries}
        mended = run(ANOTHER)
        assert mended.keys() == entries.keys(), damage
        assert all(mended[entry] != damaged[entry] for entry in entries), damage


def test_a_folder_that_others_can_write_to_is_not_used(run, folder):
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    assert run() == {}


def test_a_file_in_the_folders_place(run, folder):
    folder.parent.touch()
    assert run() == {}


@pytest.mark.devices("sim")
def test_a_read_only_folder(run):
    """Root may write anywhere, so it becomes nobody, who can't reach pytest's own folders."""
    nobody = 65534
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "pipelines")
        folder.mkdir(0o500)
        before = ""
        if os.geteuid() == 0:
            Path(root).chmod(0o755)
            os.chown(folder, nobody, nobody)
            before = f"import os; os.setuid({nobody})\n"
        run(before, root=root)
        assert not list(folder.iterdir())


def test_a_full_disk(run, device, request):
    """A limit on the size of files stands for it. The simulator needs files to compile at all."""
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, -1))\n"
    if device.kind == "cuda":
        assert run(limit) == {}
        return
    compile_for_cuda = """
source = "kernel void k(device float* out) { out[0] = 1; }"
assert ts._core.compile_for_cuda(source, "k", 90, is_built_in=False).startswith(b"\\x7fELF")
"""
    refused_until_there_is_room = """
try:
    ts.exp([0.0])
except ts.DeviceError as error:
    assert "free some space" in str(error)
else:
    raise AssertionError
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
"""
    nvrtc = compile_for_cuda if request.config.getoption("nvrtc") else ""
    assert len(run(limit + nvrtc + refused_until_there_is_room)) == 1


def test_processes_that_write_at_once(run, in_child, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: in_child(ONE_KERNEL, TINSMITH_CACHE_DIR=folder.parent), range(4)))
    entries = run()
    assert len(entries) == 1
    assert run() == entries


def test_the_oldest_entries_go_past_the_cap(run, folder):
    folder.mkdir(0o700, parents=True)
    for age in range(1, 5):
        with (folder / f"{age}.v1").open("wb") as sparse:
            sparse.truncate(GIB * 2 // 5)
        os.utime(folder / f"{age}.v1", (0, 10**9 - age))
    assert sorted(entry.name for entry in run() if entry.suffix == ".v1") == ["1.v1", "2.v1"]
