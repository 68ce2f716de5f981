"""The examples against transformers.

TINSMITH_TEST_LLAMA and TINSMITH_TEST_BERT may name local folders, for machines with no network.
"""

import functools
import json
import os

import numpy as np
import pytest

import tinsmith as ts
from checkpoint import Checkpoint
from generate import Sequence
from support import each, long, run_python
from support.examples import EXAMPLES, LLAMA, printed_by
from support.installs import ROOT
from support.tools import imported
from text_checkpoint import TextCheckpoint

pytestmark = [pytest.mark.models, pytest.mark.devices("cpu", "cuda")]

BERT = os.environ.get("TINSMITH_TEST_BERT", "sentence-transformers/all-MiniLM-L6-v2")
RAW_PROMPT = "def fibonacci(n):"
TEXTS = [
    "A cat sits on the mat.",
    "Kittens rest on rugs",
    "Größere Zinsen 利率 bremsen die Märkte. " * 9,
    "",
]

SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "tie_word_embeddings": True,
    "initializer_range": 1 / 24,
}


@pytest.fixture(scope="module")
def torch():
    return imported("torch")


@pytest.fixture(scope="module")
def transformers(torch):
    return imported("transformers")


@pytest.fixture(scope="module")
def llama(torch, transformers):
    folder = Checkpoint(LLAMA, "llama").folder
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(folder), model


@each(
    "prompt",
    [long("Explain how a rainbow forms."), "Écris un poème sur la mer 🌊", long(RAW_PROMPT)],
)
def test_generate_gives_the_tokens_of_transformers(device, torch, llama, prompt):
    tokenizer, model = llama
    command = [EXAMPLES / "generate.py", "--model", LLAMA, "--device", device, "--prompt", prompt]
    command += ["--tokens", 32, *["--raw"] * (prompt == RAW_PROMPT)]
    result = json.loads(printed_by(*command, "--json"))
    made = result["token_ids"]

    chat = [{"role": "user", "content": prompt}]
    text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    given = tokenizer(prompt if prompt == RAW_PROMPT else text).input_ids
    # One pass shows whether each token is the best one after those before it.
    with torch.no_grad():
        logits = model(torch.tensor([given + made[:-1]])).logits[0, len(given) - 1 :]
    assert made == logits.argmax(1).tolist()
    assert len(made) == 32
    assert tokenizer.eos_token_id not in made[:-1]
    assert result["text"] == tokenizer.decode(made, skip_special_tokens=True)
    assert min(result["tokens_per_second"], result["prompt_tokens_per_second"]) > 0
    if not prompt.isascii():
        assert printed_by(*command) == result["text"] + "\n"


@pytest.fixture(scope="module")
def seeded_llama(torch, transformers, tmp_path_factory):
    """SmolLM2's architecture, with weights that bfloat16 holds exactly."""
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMOLLM2)).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(weight.bfloat16())
        tokens = torch.randint(SMOLLM2["vocab_size"], (1, 48))
        logits = model(tokens).logits[0].numpy()
    folder = tmp_path_factory.mktemp("seeded")
    model.save_pretrained(folder)
    return folder, tokens[0].numpy(), logits


@pytest.mark.devices("cpu", "cuda", "cuda-apple")
@each("dtype", ["float32", "float16", "bfloat16"])
def test_logits_of_the_architecture(device, seeded_llama, dtype):
    folder, tokens, expected = seeded_llama
    model = Sequence(TextCheckpoint(str(folder)).decoder(dtype, len(tokens)))
    steps = [tokens[:40], *tokens[40:, None]]
    logits = np.concatenate([model.logits(ts.asarray(step)).numpy() for step in steps])
    error = np.linalg.norm(logits - expected[39:]) / np.linalg.norm(expected[39:])
    print(f"relative error of the logits on {device} in {dtype}: {error:.2e}")
    # Each of 30 layers rounds about ten times, and the errors add up like a random walk. Sums
    # round in float32 too, which only shows where nothing coarser does.
    step = {"float32": 2.0**-20, "float16": 2.0**-10, "bfloat16": 2.0**-7}[dtype]
    assert error < step * 300**0.5


@pytest.mark.devices("cpu")
def test_the_decoding_benchmark_compares_like_with_like(device, torch, transformers, tmp_path):
    torch.manual_seed(0)
    # With large weights, each token depends on all those before it.
    sizes = {"vocab_size": 256, "hidden_size": 72, "num_hidden_layers": 2, "initializer_range": 0.5}
    config = transformers.LlamaConfig(**SMOLLM2 | sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    command = [ROOT / "benchmarks/decode.py", "--model", tmp_path, "--tokens=5", "--rounds=2"]
    _, theirs, ours = printed_by(*command).splitlines()
    assert theirs.startswith("transformers, float32")
    assert ours.startswith("tinsmith, float32")
    assert ours.endswith("the first 5 tokens are the baseline's")


@functools.cache
def embeddings(device, dtype):
    options = ["--model", BERT, "--device", device, "--dtype", dtype, "--json"]
    return np.array(json.loads(printed_by(EXAMPLES / "embed.py", *options, *TEXTS))["embeddings"])


def test_embed_is_close_to_transformers(device, torch, transformers):
    folder = Checkpoint(BERT, "bert").folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = model(**inputs).last_hidden_state
    expected = torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1))
    error = abs(embeddings(str(device), "float32") - expected.numpy()).max()
    print(f"largest error of the embeddings on {device}: {error:.2e}")
    assert error < 1e-4


@each("dtype", ["float16", "bfloat16"])
def test_embed_in_16_bits(device, dtype):
    cosine = (embeddings(str(device), dtype) * embeddings("cpu", "float32")).sum(1).min()
    print(f"least cosine of {dtype} on {device} with float32 on cpu: {cosine:.6f}")
    assert cosine > 0.999


def test_embed_prints_similarities():
    done = run_python(None, EXAMPLES / "embed.py", "--model", BERT, *TEXTS[:3])
    rows = [line.split() for line in done.stdout.splitlines()]
    assert [row[index] for index, row in enumerate(rows)] == ["1.000"] * 3
    assert float(rows[0][1]) > float(rows[0][2]) + 0.3


def test_the_wrong_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    command = [EXAMPLES / "generate.py", "--model", tmp_path, "--prompt", "a"]
    done = run_python(None, *command, check=False)
    assert done.stderr.startswith(
        "error: model_type is 'gpt2', but this example runs only 'llama',"
    )
