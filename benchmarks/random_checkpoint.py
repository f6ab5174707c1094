"""Writes a checkpoint with a real config and tokenizer and random sharded weights, for measuring time and memory.

python -m benchmarks.random_checkpoint CONFIG_FOLDER TOKENIZER OUTPUT [--layers=N]
"""

import json
from pathlib import Path

import safetensors.torch
import torch
import transformers
from absl import app, flags

_LAYERS = flags.DEFINE_integer("layers", None, "Keep only this many layers.")
_SHARD_BYTES = 3e9


def main(argv: list[str]) -> None:
    _, source, tokenizer, output = argv
    stated = json.loads(Path(source, "config.json").read_text())
    config = transformers.AutoConfig.for_model(
        **stated | ({"num_hidden_layers": _LAYERS.value} if _LAYERS.value else {})
    )
    config.save_pretrained(output)
    transformers.AutoTokenizer.from_pretrained(tokenizer).save_pretrained(output)
    with torch.device("meta"):
        shapes = {name: p.shape for name, p in transformers.AutoModelForCausalLM.from_config(config).named_parameters()}
    # Tensors are stretches of one pool of noise: drawing billions of numbers would take minutes.
    torch.manual_seed(0)
    noise = (0.02 * torch.randn(2**22 + 1)).bfloat16()
    shards, written = {}, 0
    for name, shape in shapes.items():
        shards.setdefault(f"model-{int(written // _SHARD_BYTES)}.safetensors", []).append(name)
        written += 2 * shape.numel()

    def tensor(shape: torch.Size) -> torch.Tensor:
        values = noise.roll(int(torch.randint(len(noise), ()))).repeat(shape.numel() // len(noise) + 1)
        return values[: shape.numel()].reshape(shape) + (len(shape) == 1)

    for shard, names in shards.items():
        safetensors.torch.save_file({name: tensor(shapes[name]) for name in names}, Path(output, shard))
    index = {"metadata": {}, "weight_map": {name: shard for shard, names in shards.items() for name in names}}
    Path(output, "model.safetensors.index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    app.run(main)
