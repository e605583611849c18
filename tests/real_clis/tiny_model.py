"""A GGUF model of one empty layer, whose weights make it give one fixed answer to any prompt."""

import struct

WIDTH = 64
CONTEXT = 4096  # tokens, and each byte of a prompt is one
UINT, INT, FLOAT, STRING, ARRAY = 4, 5, 6, 8, 9


def encoded(value):
    """A value's GGUF type, and its bytes."""
    if isinstance(value, str):
        return STRING, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, float):
        return FLOAT, struct.pack("<f", value)
    if isinstance(value, int):
        return UINT, struct.pack("<I", value)
    kind = encoded(value[0])[0]
    items = b"".join(encoded(item)[1] for item in value)
    return ARRAY, struct.pack("<IQ", INT if kind == UINT else kind, len(value)) + items


def rows(count, hot):
    """A matrix in which row n has one weight, in column `hot(n)`."""
    return [[9.0 * (column == hot(row)) for column in range(WIDTH)] for row in range(count)]


def tiny_model(answer):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), answer.replace(" ", "▁")]
    end, word = 2, len(tokens) - 1
    fields = {
        "general.architecture": "llama",
        "llama.context_length": CONTEXT,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.block_count": 1,
        "llama.attention.head_count": 1,
        "llama.attention.head_count_kv": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * len(tokens),
        "tokenizer.ggml.token_type": [2, 3, 3, *[6] * 256, 1],  # unknown, control, byte, normal
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": end,
    }
    empty = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    tensors = {
        # Every token leads to the answer, and the answer to the end.
        "token_embd": rows(len(tokens), lambda token: int(token == word)),
        "output": rows(len(tokens), {word: 0, end: 1}.get),
        **{name: [[1.0] * WIDTH] for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
        **{f"blk.0.{name}": rows(WIDTH, lambda _: None) for name in empty},
    }
    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(fields)), b""
    for key, value in fields.items():
        kind, body = encoded(value)
        head += encoded(key)[1] + struct.pack("<I", kind) + body
    for name, matrix in tensors.items():
        shape = [WIDTH, len(matrix)] if len(matrix) > 1 else [WIDTH]
        head += encoded(f"{name}.weight")[1] + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += b"".join(struct.pack(f"<{WIDTH}f", *row) for row in matrix)
    return head + bytes(-len(head) % 32) + data
