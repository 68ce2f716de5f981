"""What the examples need of a Hugging Face model: its files, its weights, and the options."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tinsmith as ts


def make_parser(description: str | None, model: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=model, help="a Hugging Face name, or a local folder")
    parser.add_argument("--device", help="by default, the best one")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def run(main: Callable[[], None]) -> None:
    """Turns the errors that a user can mend into one line."""
    try:
        main()
    except (OSError, ValueError, ts.DeviceError) as error:
        sys.exit(f"error: {error}")


class Checkpoint:
    def __init__(self, name: str, *model_types: str) -> None:
        self.folder = Path(name)
        if not self.folder.is_dir():
            from huggingface_hub import snapshot_download

            wanted = ["*.json", "*.jinja", "model*.safetensors"]
            self.folder = Path(snapshot_download(name, allow_patterns=wanted))
        self.config = json.loads(self.file("config.json").read_bytes())
        self.require("model_type", *model_types)

    def file(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise FileNotFoundError(f"{self.folder} has no {name}")
        return self.folder / name

    def settings(self, name: str) -> Any:
        """A JSON file that not every model has."""
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def require(self, key: str, *values: object) -> None:
        """Refuses a model that the example would run wrongly."""
        if key in self.config and self.config[key] not in values:
            known = ", ".join(map(repr, values))
            raise ValueError(f"{key} is {self.config[key]!r}, but this example runs only {known}")

    def stored(self) -> dict[str, Any]:
        index = self.folder / "model.safetensors.index.json"
        return ts.load(index if index.is_file() else self.file("model.safetensors"))

    def weights(self, dtype: str) -> dict[str, Any]:
        """The float tensors, on the default device."""
        stored = self.stored()
        return {
            name: stored.pop(name).astype(dtype, copy=False)
            for name in list(stored)
            if ts.isdtype(stored[name].dtype, "real floating")
        }
