"""Fetches a Llama or BERT model from the Hugging Face hub, and writes it in llama.cpp's format: convert-model.py NAME FILE"""

import json
import sys
from pathlib import Path

import gguf
import numpy
import safetensors
from huggingface_hub import snapshot_download

name, target = sys.argv[1:]
folder = Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors", "tokenizer*.json"]))
config, tokenizer, chat = (
    json.loads((folder / f"{file}.json").read_text()) for file in ("config", "tokenizer", "tokenizer_config")
)
is_chat = config["model_type"] == "llama"
layers, heads = config["num_hidden_layers"], config["num_attention_heads"]

writer = gguf.GGUFWriter(target, config["model_type"])
writer.add_block_count(layers)
writer.add_head_count(heads)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])

ids = tokenizer["model"]["vocab"]
tokens = sorted(ids, key=ids.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
if is_chat:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])
else:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    # llama.cpp marks the pieces that begin a word, where BERT marks those that continue one.
    writer.add_token_list([t if t in special else t[2:] if t.startswith("##") else f"\u2581{t}" for t in tokens])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA if is_chat else gguf.MODEL_ARCH.BERT, layers)
for key, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
    if key.startswith(("pooler.", "embeddings.position_ids")):
        continue
    if tensor["dtype"] == "BF16":
        values = (numpy.frombuffer(tensor["data"], numpy.uint16).astype(numpy.uint32) << 16).view(numpy.float32)
    else:
        values = numpy.frombuffer(tensor["data"], numpy.float32)
    if key.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows of a head together, where the hub's layout pairs its two halves.
        values = values.reshape(-1, 2, config["hidden_size"] // heads // 2, config["hidden_size"]).swapaxes(1, 2)
    values, own_name = values.reshape(tensor["shape"]), names.get_name(key, (".weight", ".bias"))
    if is_chat and values.ndim == 2:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(own_name, gguf.quantize(values, kind), raw_dtype=kind)
    else:
        writer.add_tensor(own_name, values)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
