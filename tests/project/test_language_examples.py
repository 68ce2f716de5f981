"""generate.py and batch.py: each architecture and each kind of file, against transformers."""

import json
import shutil

import gguf
import numpy as np
import pytest

import tinsmith as ts
from batch import Server
from generate import Sequence, generate
from support import each
from support.examples import EXAMPLES, LLAMA, printed_by
from support.gguf_files import finish, write_gguf, write_settings
from support.tools import imported, require
from text_checkpoint import open_checkpoint

pytestmark = pytest.mark.devices("cpu", "cuda")

SIZES = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,
    "pad_token_id": None,
}
STRETCH = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ARCHITECTURES = {
    "llama": {
        "rope_parameters": STRETCH
        | {"rope_type": "llama3", "rope_theta": 500.0, "original_max_position_embeddings": 48}
    },
    "mistral": {"sliding_window": 7},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 32},
    "qwen3_moe": {
        "head_dim": 16,
        "num_experts": 12,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 64,
        "norm_topk_prob": True,
    },
    "gemma2": {
        "head_dim": 32,
        "query_pre_attn_scalar": 32,
        "sliding_window": 7,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 3.0,
    },
}
TOKENS = np.random.default_rng(0).integers(3, 96, 30)
PROMPT_LENGTH = 26


def seeded(kind, folder, **settings):
    torch, transformers = imported("torch"), imported("transformers")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | ARCHITECTURES[kind] | settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.requires_grad_(False)
    for vector in (weight for weight in model.parameters() if weight.ndim == 1):
        vector += 0.3 * torch.randn_like(vector)
    model.save_pretrained(folder)
    return model.eval()


def assert_scores_as(model, path, quantize=None):
    expected = model(imported("torch").tensor(TOKENS[None])).logits[0, PROMPT_LENGTH - 1 :].numpy()
    sequence = Sequence(open_checkpoint(str(path)).decoder("float32", len(TOKENS), quantize))
    step, prompt = ts.compile(sequence.logits), TOKENS[:PROMPT_LENGTH]
    got = [step(ts.asarray(each)).numpy() for each in [prompt, *TOKENS[PROMPT_LENGTH:, None]]]
    assert abs(np.concatenate(got) - expected).max() < 2e-5 * abs(expected).max()


def round_matrices(model, rounded):
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and (values := rounded(name, weight.numpy())) is not None:
            weight.numpy()[...] = values


def through_q4_0(_, values):
    kind = gguf.GGMLQuantizationType.Q4_0
    return gguf.dequantize(gguf.quantize(values, kind), kind)


@each("kind", ARCHITECTURES)
def test_a_folder_and_its_gguf_file(device, kind, tmp_path):
    model = seeded(kind, tmp_path)
    assert_scores_as(model, tmp_path)
    round_matrices(model, through_q4_0)
    assert_scores_as(model, write_gguf(tmp_path, tmp_path / "model.gguf", "q4_0"))


def test_a_window_on_some_of_qwen_s_layers(device, tmp_path):
    model = seeded(
        "qwen2", tmp_path, use_sliding_window=True, sliding_window=5, max_window_layers=1
    )
    assert_scores_as(model, tmp_path)


def test_quantising_on_the_way_in(device, tmp_path):
    model = seeded("qwen3_moe", tmp_path)
    round_matrices(model, lambda name, w: None if "gate.w" in name else through_q4_0(name, w))
    assert_scores_as(model, tmp_path, "q4_0")


def test_an_mlx_folder(device, tmp_path):
    mx, model = imported("mlx.core"), seeded("qwen2", tmp_path)
    stored, usual = mx.load(str(tmp_path / "model.safetensors")), {"bits": 4, "group_size": 64}
    settings = usual | {"model.layers.1.self_attn.k_proj": {"bits": 6, "group_size": 32}}

    def rounded(name, _):
        module = name.removesuffix(".weight")
        parts = mx.quantize(stored[name], **settings.get(module, usual))
        stored[name], stored[f"{module}.scales"], stored[f"{module}.biases"] = parts
        return np.array(mx.dequantize(*parts, **settings.get(module, usual)))

    round_matrices(model, rounded)
    mx.eval(stored)
    mx.save_safetensors(str(tmp_path / "model.safetensors"), stored)
    config = json.loads((tmp_path / "config.json").read_bytes()) | {"quantization": settings}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_scores_as(model, tmp_path)


@each("quantize", [None, "q4_0"])
@each("kind", ["gemma2", "qwen3_moe"])
def test_each_answer_in_a_batch_is_the_one_alone(device, kind, quantize, tmp_path):
    seeded(kind, tmp_path)
    model = open_checkpoint(str(tmp_path)).decoder(None, 160, quantize)
    rng, stops = np.random.default_rng(0), list(range(0, 96, 5))
    prompts = [rng.integers(96, size=length).tolist() for length in (5, 130, 1, 64, 17, 65, 30)]
    server = Server(model, slots=3, pages=14)
    ended = list(server.answers(prompts, 20, stops))
    assert sorted(each.number for each in ended) == [*range(7)]
    assert len({len(each.answer) for each in ended}) > 1
    for request in ended:
        assert request.answer == next(server.answers([request.prompt], 20, stops)).answer
        if not quantize:
            assert request.answer == list(generate(Sequence(model), request.prompt, 20, stops))
    with pytest.raises(ValueError, match="--pages"):
        next(Server(model, 1, 2).answers([prompts[1]], 20, stops))


@pytest.fixture(scope="module")
def smollm2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")
    yield write_gguf(LLAMA, folder / "SmolLM2.GGUF", "q8_0", "smollm")
    shutil.rmtree(folder)


def answer(script, *arguments):
    return json.loads(printed_by(EXAMPLES / script, "--json", "--tokens", 12, *arguments))


@pytest.mark.models
def test_a_gguf_file_brings_its_tokenizer(smollm2):
    ours, theirs = open_checkpoint(str(smollm2)), open_checkpoint(LLAMA)
    text = ours.as_chat("It's  12345 €,\n\n naïve 🌊 利率 <|endoftext|> x")
    assert text == theirs.as_chat("It's  12345 €,\n\n naïve 🌊 利率 <|endoftext|> x")
    tokens = (tokenizer := ours.tokenizer()).encode(text).ids
    assert tokens == theirs.tokenizer().encode(text).ids
    assert tokenizer.decode(tokens) == theirs.tokenizer().decode(tokens)
    assert ours.stops() == theirs.stops()


@pytest.mark.models
def test_from_a_gguf_file_to_text(device, smollm2):
    options = ["--device", device, "--prompt", "What is the capital of France?"]
    assert "Paris" in answer("generate.py", "--model", smollm2, *options)["text"]


@pytest.mark.long
@pytest.mark.models
def test_a_seed_repeats_a_drawn_answer(device):
    options = ["--model", LLAMA, "--device", device, "--prompt", "Tell a story.", "--top-k", 40]
    options += ["--quantize", "q8_0", "--temperature", 1.5, "--top-p", 0.95]
    first, again, other = (answer("generate.py", *options, "--seed", n)["text"] for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.models
def test_prompts_in_a_file_as_windows_saves_it(device, tmp_path):
    prompts, options = ["Hi", "Name a café."], ["--model", LLAMA, "--device", device]
    (tmp_path / "prompts.txt").write_bytes("\r\n\r\n".join(prompts).encode("utf-8-sig"))
    together = answer("batch.py", *options, "--file", tmp_path / "prompts.txt")["answers"]
    alone = [answer("generate.py", *options, "--prompt", prompt) for prompt in prompts]
    assert [each["token_ids"] for each in together] == [each["token_ids"] for each in alone]


def tokenizer_of(path, tokens, describe):
    require("tokenizers")
    writer = gguf.GGUFWriter(path, "llama")
    write_settings(writer, SIZES | {"rms_norm_eps": 1e-5, "rope_theta": 1e4})
    writer.add_token_list(["<s>", *tokens])
    writer.add_token_types([3] + [1] * len(tokens))
    writer.add_bos_token_id(0)
    describe(writer)
    finish(writer)
    return open_checkpoint(str(path)).tokenizer()


def test_sentence_pieces_join_by_score(tmp_path):
    pieces = ["▁", "a", "b", "c", "ab", "bc", "▁a", "<0xC3>", "<0xA9>"]

    def describe(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_scores(list(map(float, [0, -9, -9, -9, -9, -2, -1, -3, 0, 0])))

    tokenizer = tokenizer_of(tmp_path / "a.gguf", pieces, describe)
    tokens = tokenizer.encode("abc abé").ids
    assert tokens == [0, *(1 + pieces.index(p) for p in ["▁a", "bc", "▁", "ab", *pieces[-2:]])]
    assert tokenizer.decode(tokens) == "abc abé"


@pytest.mark.parametrize(("kind", "tokens"), [("llama-bpe", [0, 3, 2]), ("qwen2", [1] * 5)])
def test_digits_go_together_as_the_file_says(tmp_path, kind, tokens):
    def describe(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(kind)
        writer.add_token_merges(["1 1"])

    tokenizer = tokenizer_of(tmp_path / "a.gguf", ["1", "11", "111"], describe)
    assert tokenizer.encode("11111").ids == tokens
