"""The tensors that an architecture calls for, and how to find them under the names that training gave them.

The backbone is the embedding, the layers and the final norm. A plain name is a tensor's name within the backbone, such
as layers.0.mlp.up_proj.weight, or lm_head.weight for the output head.
"""

import re
import warnings
from collections.abc import Collection, Iterable
from typing import NamedTuple

from audit_jax.errors import InputError
from audit_jax.model.architecture import Architecture

EMBEDDING, FINAL_NORM, HEAD = "embed_tokens.weight", "norm.weight", "lm_head.weight"
GATE_AND_UP = "mlp.gate_up_proj"
MERGE = "Merge the adapter with PEFT's merge_and_unload(), and save the result in a new folder with save_pretrained()."

# torch.compile, FSDP, DDP and activation checkpointing can wrap any module, as _orig_mod, module and the like.
_WRAPPER = re.compile(r"(?<![^.])(_\w+|module)\.")
# Only a backbone has these modules, so the text before them is the prefix that its tensors are stored under.
_LANDMARK = re.compile(r"(?<![^.])(embed_tokens|layers\.\d+\.(self_attn|mlp|\w+_layernorm))\.")
_OUTPUT = re.compile(r"(?<![^.])lm_head\..*")
_VISION = re.compile(r"(?<![^.])(vision_tower|multi_modal_projector)\.")  # no text passes through these
_OTHER_HEAD = re.compile("head|score|classifier|qa_outputs")


class Module(NamedTuple):
    """One module of a layer, as a checkpoint stores it."""

    fills: str  # the attribute of the decoder's Layer that takes its weights
    shape: tuple[int, ...]
    biased: bool = False


def layer_modules(arch: Architecture) -> dict[str, Module]:
    """Lists a layer's modules by their stored names. Modules that fill the same attribute are joined in this order."""
    queries, keys = arch.heads * arch.head_dim, arch.kv_heads * arch.head_dim
    modules = {
        "input_layernorm": Module("attention_norm", (arch.width,)),
        "self_attn.q_proj": Module("qkv", (queries, arch.width), arch.qkv_bias),
        "self_attn.k_proj": Module("qkv", (keys, arch.width), arch.qkv_bias),
        "self_attn.v_proj": Module("qkv", (keys, arch.width), arch.qkv_bias),
        "self_attn.o_proj": Module("out", (arch.width, queries), arch.out_bias),
        "post_attention_layernorm": Module("mlp_norm", (arch.width,)),
        "mlp.gate_proj": Module("gate", (arch.hidden, arch.width), arch.mlp_bias),
        "mlp.up_proj": Module("up", (arch.hidden, arch.width), arch.mlp_bias),
        "mlp.down_proj": Module("down", (arch.width, arch.hidden), arch.mlp_bias),
    }
    if arch.qk_norm:
        modules |= {f"self_attn.{norm}": Module(norm, (arch.head_dim,)) for norm in ("q_norm", "k_norm")}
    if arch.output_norms:  # the name post_attention_layernorm then means another norm
        modules["pre_feedforward_layernorm"] = modules["post_attention_layernorm"]
        modules["post_attention_layernorm"] = Module("attention_output_norm", (arch.width,))
        modules["post_feedforward_layernorm"] = Module("mlp_output_norm", (arch.width,))
    if arch.fused:
        modules = {name: module for name, module in modules.items() if module.fills not in ("qkv", "gate", "up")}
        modules["self_attn.qkv_proj"] = Module("qkv", (queries + 2 * keys, arch.width))
        modules[GATE_AND_UP] = Module("gate and up", (2 * arch.hidden, arch.width))
    return modules


def shapes(arch: Architecture) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each of the backbone's tensors, by its plain name."""
    modules = layer_modules(arch)
    layer = {f"{name}.weight": module.shape for name, module in modules.items()}
    layer |= {f"{name}.bias": module.shape[:1] for name, module in modules.items() if module.biased}
    layers = {f"layers.{index}.{name}": shape for index in range(arch.layers) for name, shape in layer.items()}
    return {EMBEDDING: (arch.vocabulary, arch.width), **layers, FINAL_NORM: (arch.width,)}


def unwrapped(name: str) -> str:
    return _WRAPPER.sub("", name)


def plain_names(owner: str, names: Collection[str]) -> dict[str, str]:
    """Maps plain names to stored ones. What lies beside the backbone, such as a value head, is left out."""
    names = [name for name in names if not _VISION.search(name)]
    prefixes = {name[: mark.start()] for name in map(unwrapped, names) if (mark := _LANDMARK.search(name))}
    if len(prefixes - {""}) > 1:
        raise InputError(
            f"{owner} holds several models, under {' and '.join(sorted(prefixes - {''}))} "
            "Save the one to audit in a folder of its own."
        )
    prefix = max(prefixes, default="") or "model."
    plain, beside = {}, []
    for stored in names:
        name = unwrapped(stored)
        if head := _OUTPUT.search(name):
            name = head[0]
        elif not name.startswith((prefix, "embed_tokens.", "layers.", "norm.", "rotary_emb.")):
            beside.append(stored)
            continue
        name = name.removeprefix(prefix)
        if name in plain:
            raise InputError(f"{owner} holds the tensor {name} twice, as {plain[name]} and {stored}. Remove one.")
        if not name.endswith("rotary_emb.inv_freq"):  # older Llama checkpoints store what follows from the config
            plain[name] = stored
    if prompts := [name for name in beside if "prompt_encoder." in name]:
        raise InputError(f"{owner} holds a learnt prompt ({_some(prompts)}), which is not supported. Only LoRA is.")
    if plain and (unknown := [name for name in beside if not _OTHER_HEAD.search(name)]):
        warnings.warn(f"{owner}: not read, since they lie outside the language model: {_some(unknown)}.", stacklevel=1)
    return plain


def backbone(owner: str, arch: Architecture, names: Collection[str]) -> dict[str, str]:
    """Maps plain names to stored ones for full weights, which must hold exactly the tensors of the backbone."""
    plain = plain_names(owner, names)
    if arch.tied and EMBEDDING not in plain and HEAD in plain:
        plain[EMBEDDING] = plain.pop(HEAD)
    if unmerged := [name for name in plain.values() if ".lora_" in name]:
        raise InputError(f"{owner} holds an adapter's tensors among its weights ({_some(unmerged)}). {MERGE}")
    expected, present = shapes(arch).keys(), plain.keys() - {HEAD}
    for odd, fault in ((expected - present, "lacks"), (present - expected, "has the unexpected")):
        if odd:
            raise InputError(
                f"{owner} {fault} tensor {_some(odd)}. It does not match its config. "
                "Give the config.json that belongs to these weights, or save the model again with save_pretrained()."
            )
    return plain


def _some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first} and {len(others)} more" if others else first
