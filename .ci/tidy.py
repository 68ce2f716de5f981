"""Runs clang-tidy on every source file of a build folder, on all cores."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "csrc"
CLANG_TIDY = Path(sys.executable).parent / "clang-tidy"


def main(build: Path) -> int:
    # The CPU kernels are built once for each instruction set. The last build stands for all.
    commands = {
        command["file"]: command
        for command in json.loads((build / "compile_commands.json").read_text())
        if Path(command["file"]).resolve().is_relative_to(SOURCES)
    }
    if not commands:
        sys.exit(f"{build} builds nothing in {SOURCES}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def is_clean(file: str) -> bool:
            done = subprocess.run([CLANG_TIDY, "-p", folder, file], capture_output=True, text=True)
            if done.returncode != 0:
                print(done.stdout + done.stderr, flush=True)
            return done.returncode == 0

        clean = sum(pool.map(is_clean, commands))
    print(f"clang-tidy: {clean} of {len(commands)} files are clean")
    return int(clean != len(commands))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
