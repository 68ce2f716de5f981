"""Reports as JSON files. docs/bench.md describes the format."""

from __future__ import annotations

import dataclasses
import json
import typing
from pathlib import Path
from typing import Any

from .contenders import OURS
from .results import Outcome, Report, Result, Status

FORMAT = "tinsmith-bench"
VERSION = 1


def save(report: Report, path: Path) -> None:
    document = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(report)}
    path.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _field(record: Any, name: str, *kinds: type) -> Any:
    if not isinstance(record, dict) or name not in record:
        raise ValueError(f"'{name}' is missing")
    value = record[name]
    if type(value) not in kinds or (type(value) in (int, float) and not 0 <= value < 2**63):
        raise ValueError(f"'{name}' is {json.dumps(value)[:40]}")
    return value


def _fields(record: Any, **kinds: type) -> dict[str, Any]:
    return {name: _field(record, name, kind) for name, kind in kinds.items()}


def _outcome(record: Any) -> Outcome:
    status = _field(record, "status", str)
    if status not in typing.get_args(Status):
        raise ValueError(f"'status' is '{status}'")
    seconds, spread, error = (
        _field(record, name, float, int, type(None)) for name in ("seconds", "spread", "error")
    )
    return Outcome(status, seconds, spread, error, _field(record, "detail", str))


def _result(record: Any) -> Result:
    shape, outcomes = _field(record, "shape", list), _field(record, "outcomes", dict)
    if not all(type(size) is int for size in shape):
        raise ValueError(f"'shape' is {json.dumps(shape)[:40]}")
    _field(outcomes, OURS, dict)
    plain = _fields(record, group=str, op=str, dtype=str, bytes=int, flops=int)
    by_contender = {name: _outcome(outcome) for name, outcome in outcomes.items()}
    return Result(**plain, shape=tuple(shape), outcomes=by_contender)


def _report(document: Any) -> Report:
    versions = _field(document, "versions", dict)
    return Report(
        **_fields(document, device=str, device_name=str, threads=int, system=str, date=str),
        versions={name: _field(versions, name, str) for name in versions},
        results=[_result(record) for record in _field(document, "results", list)],
    )


def load(path: Path) -> Report:
    """Fields that it does not know are skipped, so adding one needs no new version."""
    try:
        # From bytes, json finds a BOM, UTF-16 or UTF-32 by itself.
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, or is not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by `tinsmith bench --json`")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this tinsmith reads up to {VERSION}; "
            "upgrade tinsmith"
        )
    try:
        if version != VERSION:
            raise ValueError(f"'version' is {json.dumps(version)[:40]}")
        return _report(document)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
