"""Lints built-in pipelines, as `_core.compiled_pipelines` names them."""

from collections.abc import Iterable

from msl_lint import Finding, lint
from tinsmith import _core


def lint_pipelines(pipelines: Iterable[tuple[str, str]]) -> list[Finding]:
    by_file: dict[str, set[str]] = {}
    for file, entry in pipelines:
        by_file.setdefault(file, set()).add(entry)
    findings = []
    for file, entries in by_file.items():
        source = _core.shader_source(file)
        findings += lint(source, sorted(entries))
        # macOS 13 has no bfloat, and nothing else differs: one instance of each kernel will do.
        plain = {
            entry.partition("<")[0]: entry for entry in sorted(entries) if "bfloat" not in entry
        }
        findings += lint(source, plain.values(), version=300)
    return sorted(set(findings))
