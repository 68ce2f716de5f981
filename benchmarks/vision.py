"""The models of examples/classify.py beside transformers, on seeded weights."""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from decode_bandwidth import seconds_for

import tinsmith as ts

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from checkpoint import Checkpoint
from classify import MODELS

CALLS = 5


def compare(kind: str, batch: int, dtype: str) -> None:
    torch, transformers = map(importlib.import_module, ["torch", "transformers"])
    place = {"metal": "mps"}.get(ts.default_device().kind, ts.default_device().kind)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, num_labels=1000)
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        ours = ts.compile(MODELS[kind](Checkpoint(folder, kind), dtype).logits)
    images = torch.randn(batch, 224, 224, 3)
    ours_given = ts.asarray(images.numpy()).astype(dtype)
    with torch.no_grad():
        expected = model.to(place)(images.to(place).permute(0, 3, 1, 2)).logits.cpu().numpy()
    error = abs(ours(ours_given).astype(ts.float32).numpy() - expected).max() / abs(expected).max()
    model = model.to(dtype=getattr(torch, dtype), memory_format=torch.channels_last)
    theirs_given = images.to(place, getattr(torch, dtype)).permute(0, 3, 1, 2)

    def seconds(call: Callable[[], Any]) -> float:
        """Reading a value waits for either library."""
        return seconds_for(lambda: [call() for _ in range(CALLS)][-1][0, 0].item(), 7) / CALLS

    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        theirs = seconds(lambda: model(theirs_given).logits)
    each = seconds(lambda: ours(ours_given))
    print(
        f"{kind:6} at batch {batch} in {dtype}: {each * 1e3:.2f} ms, or {theirs / each:.2f} times "
        f"PyTorch's speed; relative error {error:.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=MODELS)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    compare(options.kind, options.batch, options.dtype)


if __name__ == "__main__":
    main()
