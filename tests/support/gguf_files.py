"""Writes a Hugging Face language model as a GGUF file, by llama.cpp's conventions."""

import json

import gguf
import numpy as np

import tinsmith as ts
from checkpoint import Checkpoint
from decoder import MODEL_TYPES, rope_rates

ARCHITECTURES = {"mistral": "llama", "qwen3_moe": "qwen3moe"}


def write_settings(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])
    for key, add in {
        "num_key_value_heads": writer.add_head_count_kv,
        "head_dim": writer.add_key_length,
        "sliding_window": writer.add_sliding_window,
        "attn_logit_softcapping": writer.add_attn_logit_softcapping,
        "final_logit_softcapping": writer.add_final_logit_softcapping,
        "num_experts_per_tok": writer.add_expert_used_count,
    }.items():
        if config.get(key):
            add(config[key])


def write_byte_tokenizer(writer, checkpoint, kind):
    tokenizer = json.loads(checkpoint.file("tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {each["id"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(kind)
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if number in special else 1 for number in range(len(vocabulary))])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(checkpoint.config["bos_token_id"])
    writer.add_eos_token_id(checkpoint.config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(checkpoint.settings("tokenizer_config.json")["chat_template"])


def tensors_of(checkpoint, architecture):
    config = checkpoint.config
    stored = {name: each.astype(ts.float32).numpy() for name, each in checkpoint.stored().items()}
    for name in [name for name in stored if ".experts.0." in name]:
        count = len(stored[name.partition("experts")[0] + "gate.weight"])
        parts = [stored.pop(name.replace("experts.0", f"experts.{i}")) for i in range(count)]
        stored[name.replace("experts.0", "experts")] = np.stack(parts)
    number = {name: key for key, name in gguf.MODEL_ARCH_NAMES.items()}[architecture]
    names = gguf.get_tensor_name_map(number, config["num_hidden_layers"])
    size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    for name, values in stored.items():
        if architecture == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.reshape(-1, 2, size // 2, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(-1, values.shape[-1])
        if architecture == "gemma2" and name.endswith("norm.weight"):
            values = values + 1
        yield names.get_name(name, (".weight", ".bias")), values
    rope = config.get("rope_parameters") or {}
    if rope.get("rope_type") == "llama3":
        plain = rope["rope_theta"] ** (-np.arange(0, size, 2) / size)
        yield "rope_freqs.weight", (plain / rope_rates(checkpoint, size)).astype(np.float32)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(model, path, format="f32", tokenizer=None):
    """`format` is that of the matrices. `tokenizer` is GGUF's name for the way to cut up text."""
    checkpoint = Checkpoint(str(model), *MODEL_TYPES)
    kind = checkpoint.config["model_type"]
    writer = gguf.GGUFWriter(path, ARCHITECTURES.get(kind, kind))
    write_settings(writer, checkpoint.config)
    if tokenizer:
        write_byte_tokenizer(writer, checkpoint, tokenizer)
    for name, values in tensors_of(checkpoint, writer.arch):
        stored_as = gguf.GGMLQuantizationType[format.upper() if values.ndim > 1 else "F32"]
        writer.add_tensor(name, gguf.quantize(values, stored_as), raw_dtype=stored_as)
    finish(writer)
    return path
