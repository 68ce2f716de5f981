"""Runs clang-tidy on every source file of a build folder, on all cores."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "csrc"
CLANG_TIDY = Path(sys.executable).parent / "clang-tidy"


def is_ours(file: Path) -> bool:
    """CMake joins a folder's sources in a file of its own."""
    sources = (
        re.findall('#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
    )
    return any(Path(source).resolve().is_relative_to(SOURCES) for source in sources)


def main(build: Path) -> int:
    # The CPU kernels are built once for each instruction set. The last build stands for all.
    commands = {
        re.sub(r"_(baseline|avx\w+)\.dir", "", command["file"]): command
        for command in json.loads((build / "compile_commands.json").read_text())
        if is_ours(Path(command["file"]))
    }
    if not commands:
        sys.exit(f"{build} builds nothing in {SOURCES}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def is_clean(file: str) -> bool:
            command = [str(CLANG_TIDY), f"--config-file={ROOT / '.clang-tidy'}", "-p", folder, file]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                print(done.stdout + done.stderr, flush=True)
            return done.returncode == 0

        clean = sum(pool.map(is_clean, (command["file"] for command in commands.values())))
    print(f"clang-tidy: {clean} of {len(commands)} units are clean")
    return int(clean != len(commands))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
