"""Small random checkpoints, written by Hugging Face's own code, and its states as the reference."""

import functools
import json
import warnings

import numpy as np
import safetensors.numpy
import tokenizers
import torch
import transformers

from audit_jax.worlds.synthetic import generate

TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SHAPE = {
    "vocab_size": 512,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "initializer_range": 0.15,
}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}


@functools.cache
def _trained():
    """Byte-level BPE that may merge across spaces and newlines, and that puts a BOS in front of a text."""
    traces = [t for domain in ("logic", "arithmetic") for t in generate(domain, (6, 2, 2), ("ABC",) * 3, 0).traces]
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<s>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=6,
        show_progress=False,
    )
    backend.train_from_iterator([text + "\n" for t in traces for text in (t.prompt, *t.steps)], trainer)
    backend.add_tokens(["<think>"])
    backend.post_processor = tokenizers.processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return backend.to_str()


def write(folder, kind="qwen3", template=TEMPLATE, seed=0, headless=False, shard="1GB", backend=None, **overrides):
    torch.manual_seed(seed)
    extra = {"head_dim": 16} if kind == "qwen3" else {}  # not width / heads
    stated = SHAPE | extra | overrides
    if kind == "gemma3":
        stated = {"text_config": stated, "vision_config": VISION, "mm_tokens_per_image": 4}
    config = transformers.AutoConfig.for_model(kind, **stated)
    model = (transformers.AutoModel if headless else transformers.AutoModelForCausalLM).from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # norms start at 1 and biases at 0, which would hide a fault in either
                parameter += 0.3 * torch.randn_like(parameter)
            parameter.copy_(parameter.bfloat16())
    model.save_pretrained(folder, max_shard_size=shard)
    backend = backend or tokenizers.Tokenizer.from_str(_trained())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", chat_template=template)
    tokenizer.save_pretrained(folder)
    return folder


def adapt(base, folder, vocabulary=None, loader=transformers.AutoModelForCausalLM, **settings):
    """Saves a LoRA adapter on the checkpoint `base` into `folder`, and returns the model as training left it."""
    import peft

    torch.manual_seed(1)
    model = loader.from_pretrained(base)
    if vocabulary:
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
    with warnings.catch_warnings(action="ignore"):
        defaults = {"r": 4, "lora_alpha": 12, "target_modules": ["q_proj", "v_proj", "down_proj"]}
        model = peft.get_peft_model(model, peft.LoraConfig(**(defaults | settings)))
        with torch.no_grad():
            for parameter in model.parameters():
                if parameter.requires_grad:
                    parameter += 0.1 * torch.randn_like(parameter)
        model.save_pretrained(folder)
    return model.eval()


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_tensors(path, changes):
    """A change to None removes the tensor."""
    tensors = safetensors.numpy.load_file(path) | changes
    safetensors.numpy.save_file({name: tensor for name, tensor in tensors.items() if tensor is not None}, path)


def tokenize(tokenizer, trace):
    """The ids and each step's span, by the documented rule."""
    turn = [{"role": "user", "content": trace.prompt}]
    text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    ids, spans = tokenizer(text, add_special_tokens=False).input_ids, []
    for step in trace.steps:
        encoded = tokenizer(step + "\n", add_special_tokens=False, return_offsets_mapping=True)
        spans.append([len(ids) + i for i, (start, _) in enumerate(encoded.offset_mapping) if start < len(step)])
        ids = ids + encoded.input_ids
    return ids, spans


def reference_states(name, traces, dtype=torch.float32, pooling="mean", model=None):
    """[layers + 1, steps, width], from each trace run alone. With a `model`, `name` gives only the tokenizer."""
    model = model or transformers.AutoModel.from_pretrained(name, dtype=dtype)
    # AutoTokenizer would put the rules of a family, such as Qwen2, in place of those in tokenizer.json.
    tokenizer, pooled = transformers.PreTrainedTokenizerFast.from_pretrained(name), []
    for trace in traces:
        ids, spans = tokenize(tokenizer, trace)
        with torch.no_grad():
            hidden = torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states).float().numpy()
        pooled += [hidden[:, span if pooling == "mean" else span[-1:]].mean(axis=1) for span in spans]
    return np.stack(pooled, axis=1)


def error(found, expected):
    """The largest relative error of any one vector."""
    return float((np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max())
