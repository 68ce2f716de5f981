"""The examples that take an image or a recording, against transformers."""

import json

import numpy as np
import pytest

from checkpoint import Checkpoint
from classify import read_image
from support import each
from support.examples import EXAMPLES, printed_by
from support.tools import imported
from transcribe import log_mel, read_sound

pytestmark = [pytest.mark.models, pytest.mark.devices("cpu", "cuda")]

WHISPER = "openai/whisper-tiny"
SQUARE = {"size": 64, "image_mean": [0.0] * 3, "image_std": [1.0] * 3}


@pytest.fixture(scope="module")
def picture():
    rings = imported("PIL.Image").radial_gradient("L").resize((300, 260))
    colours = (
        np.asarray(rings)[..., None] * np.uint8([3, 5, 7])
        + np.arange(300).astype(np.uint8)[:, None]
    )
    return imported("PIL.Image").fromarray(colours)


@each("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_classify_gives_the_chances_of_transformers(device, picture, tmp_path, name):
    torch, transformers = imported("torch"), imported("transformers")
    picture.save(path := tmp_path / "picture.png")
    options = ["--model", name, "--device", device, "--json"]
    result = json.loads(printed_by(EXAMPLES / "classify.py", path, *options))

    folder = Checkpoint(name, "resnet", "vit").folder
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    kind = "ConvNext" if "resnet" in name else "ViT"
    processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(folder)
    with torch.no_grad():
        best = model(**processor(picture, return_tensors="pt")).logits[0].softmax(0).topk(5)
    assert result["labels"] == [model.config.id2label[n] for n in best.indices.tolist()]
    np.testing.assert_allclose(result["probabilities"], best.values, rtol=1e-3)


def test_images_are_read_as_a_viewer_shows_them(device, picture, tmp_path):
    images = imported("PIL.Image")

    def seen(image, **options):
        image.save(tmp_path / "saved.png", **options)
        return read_image(tmp_path / "saved.png", SQUARE).tolist()

    turned = images.Exif()
    turned[imported("PIL.ExifTags").Base.Orientation] = 6
    assert seen(picture.rotate(90, expand=True), exif=turned) == seen(picture)
    grey = picture.convert("L")
    deep = images.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert seen(grey) == seen(deep) == seen(grey.convert("RGB"))
    assert seen(picture.convert("RGBA")) == seen(picture)
    assert seen(images.new("RGBA", (9, 9))) == seen(images.new("RGB", (9, 9), "white"))


def vowels(rate, seconds):
    """A voice of sorts, with nothing above 4 kHz."""
    times = np.arange(rate * seconds)[:, None] / rate
    pitches = 120 * np.arange(1, 30)
    loudness = np.exp(-(((pitches - 700 - 300 * np.sin(4 * times)) / 400) ** 2))
    return (loudness * np.sin(2 * np.pi * pitches * times)).sum(1) * np.sin(5 * times[:, 0]) / 9


def test_transcribe_gives_the_tokens_of_transformers(device, tmp_path):
    torch, transformers = imported("torch"), imported("transformers")
    imported("soundfile").write(path := tmp_path / "voice.wav", vowels(16000, 2), 16000)
    made = json.loads(printed_by(EXAMPLES / "transcribe.py", path, "--device", device, "--json"))

    checkpoint = Checkpoint(WHISPER, "whisper")
    sound = read_sound(path, 16000)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(checkpoint.folder)
    levels = extractor(sound.numpy(), sampling_rate=16000, return_tensors="pt").input_features
    ours = log_mel(sound, checkpoint.settings("preprocessor_config.json"))
    np.testing.assert_allclose(ours.mT.numpy(), levels, atol=1e-3)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint.folder)
    with torch.no_grad():
        expected = model.generate(levels, task="transcribe", max_new_tokens=20)[0].tolist()
    assert made["token_ids"][:20] == expected


def test_sound_is_read_as_recorders_save_it(device, tmp_path):
    voice = vowels(44100, 1)
    imported("soundfile").write(tmp_path / "two.flac", np.c_[voice * 1.5, voice * 0.5], 44100)
    heard = read_sound(tmp_path / "two.flac", 16000).numpy()
    np.testing.assert_allclose(heard[100:-100], vowels(16000, 1)[100:-100], atol=1e-3)
    (tmp_path / "words.wav").write_text("no sound")
    with pytest.raises(ValueError, match=r"words\.wav can't be read as sound"):
        read_sound(tmp_path / "words.wav", 16000)
