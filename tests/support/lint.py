"""Checks built-in pipelines, as `_core.compiled_pipelines` names them."""

import subprocess
from collections.abc import Iterable

from tinsmith import _core
from tinsmith._lint import Finding, lint

Pipelines = Iterable[tuple[str, str]]


def by_source(pipelines: Pipelines) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for file, entry in sorted(set(pipelines)):
        entries.setdefault(file, []).append(entry)
    return {_core.shader_source(file): each for file, each in entries.items()}


def lint_pipelines(pipelines: Pipelines) -> list[Finding]:
    findings = []
    for source, entries in by_source(pipelines).items():
        on_matmul2d = [entry for entry in entries if "cooperative" in entry]
        findings += lint(
            source, entries, version=410, defines=["TINSMITH_MATMUL2D"] * bool(on_matmul2d)
        )
        entries = [entry for entry in entries if entry not in on_matmul2d]
        # macOS 13 has no bfloat and no lambdas: one instance of each kernel will show that.
        plain = {entry.partition("<")[0]: entry for entry in entries if "bfloat" not in entry}
        findings += lint(source, plain.values(), version=300)
    return sorted(set(findings))


def compile_with_xcrun(sources: dict[str, list[str]], standard: str) -> list[str]:
    """What Apple's own compiler says against them."""
    command = ["xcrun", "metal", f"-std={standard}", "-fno-fast-math", "-x", "metal", "-c", "-"]
    complaints = []
    for source, entries in sources.items():
        instances = "".join(
            f'template [[host_name("entry{number}")]] [[kernel]] decltype({entry}) {entry};\n'
            for number, entry in enumerate(entries)
        )
        done = subprocess.run(
            [*command, "-o", "/dev/null"], input=source + instances, capture_output=True, text=True
        )
        if done.returncode != 0:
            complaints.append(done.stderr)
    return complaints
