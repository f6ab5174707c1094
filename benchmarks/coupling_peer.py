"""A coupling network as Hugging Face's Llama, with the same weights and the same objective, in PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.row_layout import BLANK, FIRST_TAG


class Peer(torch.nn.Module):
    """For a network made from scratch, under the plain causal mask."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        arch, decoder, self.layout = network.decoder.arch, network.decoder, network.layout
        shape = {"hidden_size": arch.width, "intermediate_size": arch.hidden, "num_hidden_layers": arch.layers}
        shape |= {"num_attention_heads": arch.heads, "num_key_value_heads": arch.kv_heads}
        self.llama: Any = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=arch.vocabulary, **shape))
        self.head = torch.nn.Linear(*network.head.kernel.shape)
        model = self.llama.model
        pairs = [(model.embed_tokens, decoder.embed.embedding), (model.norm, decoder.norm.scale)]
        pairs += [(self.llama.lm_head, network.output.kernel.T), (self.head, network.head.kernel.T)]
        for theirs, ours in zip(model.layers, decoder.layers, strict=True):
            attention, mlp = theirs.self_attn, theirs.mlp
            qkv = np.split(ours.qkv.kernel[...], np.array([arch.heads, arch.heads + arch.kv_heads]) * arch.head_dim, 1)
            modules = attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj
            kernels = *qkv, ours.out.kernel, ours.gate.kernel, ours.up.kernel, ours.down.kernel
            pairs += zip((*modules, mlp.gate_proj, mlp.up_proj, mlp.down_proj), (k.T for k in kernels), strict=True)
            pairs += [(theirs.input_layernorm, ours.attention_norm.scale)]
            pairs += [(theirs.post_attention_layernorm, ours.mlp_norm.scale)]
        for module, weight in pairs:
            module.weight.data = torch.tensor(np.ascontiguousarray(weight[...]))
        self.head.bias.data = torch.tensor(np.array(network.head.bias))
        self.to("cuda" if torch.cuda.is_available() else "cpu")

    def packed(self, batch: Batch) -> tuple[torch.Tensor, ...]:
        """Padded only on the right and to the longest row: ids, the explanation, what is predicted, and the labels."""
        slots, layout, real = np.arange(self.layout.length), self.layout, batch.tokens != BLANK
        order = np.argsort(~real, axis=1, kind="stable")[:, : real.sum(axis=1).max()]
        prose = real & (slots >= layout.prose) & (slots < layout.claims)
        predicted = prose | (slots == layout.claims) | ((slots > layout.claims) & ((slots - layout.claims) % 2 == 1))
        ids, prose, predicted = (np.take_along_axis(array, order, 1) for array in (batch.tokens, prose, predicted))
        arrays = ids.astype(int), prose.astype(np.float32), np.flatnonzero(predicted), batch.places
        return tuple(torch.tensor(array, device=self.llama.device) for array in arrays)

    def forward(self, ids: Any, prose: Any, predicted: Any, places: Any) -> Any:
        """The two losses. Logits are computed only where a token is predicted."""
        states, entropy = self.llama.model(ids, use_cache=False).last_hidden_state, torch.nn.functional.cross_entropy
        language = entropy(self.llama.lm_head(states.flatten(0, 1)[predicted - 1]), ids.flatten()[predicted])
        pooled = (states * prose[..., None]).sum(1) / prose.sum(1, keepdim=True)
        heads = self.head(pooled).unflatten(1, (places.shape[1], -1))
        claims = [
            (heads[:, k, 0] - (places[:, k] / 10 - 0.5) * 12**0.5).square().mean()
            if self.layout.scalar[k]
            else entropy(heads[:, k, :size], places[:, k].long())
            for k, size in enumerate(self.layout.sizes)
        ]
        return torch.stack([language, torch.stack(claims).mean()])

    def stepper(self, compiled: bool) -> Callable[[Batch], Any]:
        """A training step at a learning rate of 0, so that every contender keeps the same weights."""
        optimizer = torch.optim.AdamW(self.parameters(), lr=0.0, fused=True)
        losses = torch.compile(self, dynamic=True) if compiled else self

        def step(batch: Batch) -> Any:
            optimizer.zero_grad()
            (terms := losses(*self.packed(batch))).sum().backward()
            torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.step()
            return terms.detach().cpu().numpy()

        return step

    def explain(self, tokens: np.ndarray, sample: bool, cache: str = "dynamic") -> np.ndarray:
        """The explanation slots, from Hugging Face's `generate`. It stops before the claims."""
        layout, prompts = self.layout, tokens[:, : self.layout.prose]
        ids = torch.tensor(prompts[:, (prompts != BLANK).any(axis=0)], device=self.llama.device).long()
        made = self.llama.generate(
            ids,
            attention_mask=ids != BLANK,
            max_new_tokens=layout.claims - layout.prose,
            eos_token_id=FIRST_TAG,
            pad_token_id=BLANK,
            suppress_tokens=[BLANK],
            cache_implementation=cache,
            do_sample=sample,
            **({"top_k": 0} if sample else {}),
        )
        made = made[:, ids.shape[1] :].cpu().numpy()
        made = np.where(made == FIRST_TAG, BLANK, made)
        return np.pad(made, ((0, 0), (0, layout.claims - layout.prose - made.shape[1])))
