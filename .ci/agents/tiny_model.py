"""Write a model of a few kilobytes for llama.cpp to serve in tests:  tiny_model.py FILE

Its one layer does nothing, so each token depends only on the one before. It says "Hello world",
or at a high temperature sometimes "Hello there".
"""

import sys

import gguf
import numpy as np

WIDTH = 32
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
WORDS = ["Hello", "▁world", "▁there"]
TOKENS = [*SPECIAL, *BYTES, *WORDS]
# After each word, or (None) any other token: how strongly each token follows.
NEXT = {
    None: {"Hello": 20},
    "Hello": {"▁world": 20, "▁there": 19.99},
    "▁world": {"</s>": 20},
    "▁there": {"</s>": 20},
}

embeddings = np.zeros((len(TOKENS), WIDTH), np.float32)
output = np.zeros_like(embeddings)
states = list(NEXT)
for row, token in enumerate(TOKENS):
    embeddings[row, states.index(token if token in NEXT else None)] = 1
for column, followers in enumerate(NEXT.values()):
    for token, strength in followers.items():
        output[TOKENS.index(token), column] = strength

model = gguf.GGUFWriter(sys.argv[1], "llama")
model.add_context_length(4096)
model.add_embedding_length(WIDTH)
model.add_feed_forward_length(WIDTH)
model.add_block_count(1)
model.add_head_count(1)
model.add_layer_norm_rms_eps(1e-6)
model.add_tokenizer_model("llama")
model.add_token_list(TOKENS)
kinds = gguf.TokenType
model.add_token_types(
    [kinds.CONTROL] * len(SPECIAL) + [kinds.BYTE] * len(BYTES) + [kinds.NORMAL] * len(WORDS)
)
model.add_tensor("token_embd.weight", embeddings)
model.add_tensor("output.weight", output)
for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
    model.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
    model.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
model.write_header_to_file()
model.write_kv_data_to_file()
model.write_tensors_to_file()
model.close()
