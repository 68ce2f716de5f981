"""What an image shows, by a ResNet or a ViT. All tensor work is tinsmith's."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

import tinsmith as ts
from checkpoint import Checkpoint, make_parser, run
from transformer import Transformer

BATCH_NORM_EPS = 1e-5


class ResNet:
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        checkpoint.require("hidden_act", "relu")
        checkpoint.require("layer_type", "bottleneck")
        checkpoint.require("downsample_in_first_stage", False)
        checkpoint.require("downsample_in_bottleneck", False)
        self.depths = checkpoint.config["depths"]
        stored = checkpoint.weights("float32")
        self.classifier = [stored[f"classifier.1.{p}"].astype(dtype) for p in ("weight", "bias")]
        self.filters = {}
        # Each batch norm becomes part of the convolution before it.
        for key in stored:
            if (name := key.removesuffix(".convolution.weight")) != key:
                weight, bias, mean, variance = (
                    stored[f"{name}.normalization.{part}"]
                    for part in ("weight", "bias", "running_mean", "running_var")
                )
                scale = weight * ts.rsqrt(variance + BATCH_NORM_EPS)
                filters = (stored[key] * scale[:, None, None, None]).astype(dtype)
                self.filters[name] = (
                    filters.permute(0, 2, 3, 1).contiguous(),
                    (bias - mean * scale).astype(dtype),
                )

    def convolve(self, x: ts.Tensor, name: str, stride: int = 1) -> ts.Tensor:
        filters, bias = self.filters[name]
        return ts.conv2d(x, filters, bias, stride, filters.shape[1] // 2, channels_last=True)

    def block(self, x: ts.Tensor, name: str, stride: int) -> ts.Tensor:
        inner = ts.relu(self.convolve(x, f"{name}.layer.0"))
        inner = ts.relu(self.convolve(inner, f"{name}.layer.1", stride))
        if f"{name}.shortcut" in self.filters:
            x = self.convolve(x, f"{name}.shortcut", stride)
        return ts.relu(self.convolve(inner, f"{name}.layer.2") + x)

    def logits(self, images: ts.Tensor) -> ts.Tensor:
        """Of images that are [batch, row, column, channel]."""
        x = ts.relu(self.convolve(images, "resnet.embedder.embedder", 2))
        x = ts.max_pool2d(x, 3, 2, 1, channels_last=True)
        for stage, depth in enumerate(self.depths):
            for index in range(depth):
                stride = 2 if stage > 0 and index == 0 else 1
                x = self.block(x, f"resnet.encoder.stages.{stage}.layers.{index}", stride)
        return ts.linear(x.mean((1, 2)), *self.classifier)


class Vit(Transformer):
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        checkpoint.require("hidden_act", "gelu")
        config = checkpoint.config
        weights = {name.removeprefix("vit."): t for name, t in checkpoint.weights(dtype).items()}
        super().__init__(weights, config["num_attention_heads"], config["layer_norm_eps"])
        self.depth = config["num_hidden_layers"]
        filters, self.bias = self.parameters("embeddings.patch_embeddings.projection")
        self.filters = filters.permute(0, 2, 3, 1).contiguous()

    def layer(self, x: ts.Tensor, name: str) -> ts.Tensor:
        normal = self.norm(x, f"{name}.layernorm_before")
        q, k, v = (
            self.linear(normal, f"{name}.attention.attention.{part}")
            for part in ("query", "key", "value")
        )
        x = x + self.linear(self.attend(q, k, v), f"{name}.attention.output.dense")
        normal = self.norm(x, f"{name}.layernorm_after")
        return x + self.mlp(normal, f"{name}.intermediate.dense", f"{name}.output.dense")

    def logits(self, images: ts.Tensor) -> ts.Tensor:
        """Of images that are [batch, row, column, channel]."""
        width, patch = self.filters.shape[:2]
        patches = ts.conv2d(images, self.filters, self.bias, patch, channels_last=True)
        first = ts.broadcast_to(self.weights["embeddings.cls_token"], (len(images), 1, width))
        x = ts.concat([first, patches.reshape(len(images), -1, width)], axis=1)
        x = x + self.weights["embeddings.position_embeddings"]
        for index in range(self.depth):
            x = self.layer(x, f"encoder.layer.{index}")
        return self.linear(self.norm(x[:, 0], "layernorm"), "classifier")


MODELS: dict[str, type[ResNet | Vit]] = {"resnet": ResNet, "vit": Vit}


def read_image(path: str, settings: dict[str, Any]) -> ts.Tensor:
    """As a viewer shows it: upright, and on white. It is sized and scaled as the model wants."""
    from PIL import Image, ImageOps

    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16-bit grey, which a conversion would clip
        image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")

    size = settings["size"]
    side = min(size.values()) if isinstance(size, dict) else size
    width = height = side
    # Past 384, the ConvNeXt family's images are not cropped.
    if "crop_pct" in settings and side < 384:
        short = int(side / settings["crop_pct"])
        width, height = (short * each // min(image.size) for each in image.size)
    image = image.resize((width, height), settings.get("resample", Image.Resampling.BILINEAR))
    top, left = (height - side) // 2, (width - side) // 2
    pixels = ts.asarray(np.asarray(image))[top : top + side, left : left + side]
    return ts.divide(
        pixels.astype(ts.float32) / 255 - settings["image_mean"], settings["image_std"]
    )


def main() -> None:
    parser = make_parser(__doc__, "microsoft/resnet-50")
    parser.add_argument("image", metavar="IMAGE")
    parser.add_argument("--top", type=int, default=5, help="how many labels to give")
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be 1 or more")
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = Checkpoint(options.model, *MODELS)
    settings = json.loads(checkpoint.file("preprocessor_config.json").read_bytes())
    image = read_image(options.image, settings).astype(options.dtype)
    model = MODELS[checkpoint.config["model_type"]](checkpoint, options.dtype)
    chances = ts.softmax(ts.compile(model.logits)(image[None])[0].astype(ts.float32))
    best, numbers = (each.tolist() for each in ts.topk(chances, min(options.top, len(chances))))
    labels = [checkpoint.config["id2label"][str(number)] for number in numbers]
    if options.json:
        print(json.dumps({"label_ids": numbers, "labels": labels, "probabilities": best}))
        return
    for label, chance in zip(labels, best, strict=True):
        print(f"{chance:6.1%}  {label}")


if __name__ == "__main__":
    run(main)
