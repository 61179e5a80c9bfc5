"""A language model of a few megabytes, written here, that reads a harness's prompt in seconds and says one word."""

from itertools import product
from string import ascii_lowercase

import gguf
import numpy as np

ANSWER = "<Done>"
LONGEST_CONTEXT = 131_072

_WIDTH, _STATE = 32, 4
_SPACE = "▁"
_END, _ANSWER = 2, 3
# The chat template that llama.cpp reads from the file. Like Qwen's, it shows the tools and can close the thinking.
_TEMPLATE = (
    "{% if tools %}tools: {{ tools | tojson }}\n{% endif %}"
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n"
    "{% for call in message.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)


def write_tiny_model(path):
    # With attention, the time would grow with the square of the prompt's length.
    writer = gguf.GGUFWriter(path, "mamba")
    writer.add_context_length(LONGEST_CONTEXT)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(0)
    writer.add_block_count(1)
    writer.add_head_count(0)
    writer.add_ssm_conv_kernel(_STATE)
    writer.add_ssm_inner_size(2 * _WIDTH)
    writer.add_ssm_state_size(_STATE)
    writer.add_ssm_time_step_rank(_STATE)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_chat_template(_TEMPLATE)
    for name, tensor in _weights(_add_vocabulary(writer)).items():
        writer.add_tensor(name, tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer):
    """Add every short run of characters, so that a prompt has about as many tokens as usual. Returns their number."""
    kind = gguf.TokenType
    characters = [_SPACE, *map(chr, range(33, 127))]
    runs = (*product(characters), *product(characters, repeat=2), *product(_SPACE + ascii_lowercase, repeat=3))
    tokens = {"<unk>": kind.UNKNOWN, "<s>": kind.CONTROL, "</s>": kind.CONTROL, ANSWER: kind.NORMAL}
    tokens |= {f"<0x{byte:02X}>": kind.BYTE for byte in range(256)}
    tokens |= {"".join(run): kind.NORMAL for run in runs}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([float(len(token)) for token in tokens])
    writer.add_eos_token_id(_END)
    return len(tokens)


def _weights(size):
    """The one layer adds nothing, so the last token decides the next: the answer, and after the answer the end."""
    embedding, output = np.zeros((2, size, _WIDTH))
    embedding[:, 0] = 1
    embedding[_ANSWER, :2] = 0, 1
    output[_ANSWER, 0] = output[_END, 1] = 20
    inner = 2 * _WIDTH
    layer = {
        "attn_norm.weight": (_WIDTH,),
        "ssm_in.weight": (2 * inner, _WIDTH),
        "ssm_conv1d.weight": (inner, _STATE),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (3 * _STATE, inner),
        "ssm_dt.weight": (inner, _STATE),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, _STATE),
        "ssm_d": (inner,),
        "ssm_out.weight": (_WIDTH, inner),
    }
    return {
        "token_embd.weight": embedding,
        "output.weight": output,
        "output_norm.weight": np.ones(_WIDTH),
        **{f"blk.0.{name}": np.zeros(shape) for name, shape in layer.items()},
    }
