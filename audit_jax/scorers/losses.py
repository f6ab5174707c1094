"""The scorers' objectives, as pure functions of the logits. They differ in their labels and in one weight."""

from typing import NamedTuple

import optax
from jaxtyping import Array, Float, Int

from audit_jax.runtime.products import product


class Targets(NamedTuple):
    """What one scorer is asked to fit. A weight of zero leaves a step or a flip out."""

    labels: Float[Array, " steps"]
    weights: Float[Array, " steps"]
    flip_weights: Float[Array, " flips"]


def loss(logits: Float[Array, " steps"], targets: Targets, flips: Int[Array, "flips 2"]) -> Float[Array, ""]:
    """Logistic loss on the steps, plus logistic loss on each flip's valid logit less its invalid twin's."""
    steps = optax.sigmoid_binary_cross_entropy(logits, targets.labels)
    ranking = optax.sigmoid_binary_cross_entropy(logits[flips[:, 0]] - logits[flips[:, 1]], 1.0)
    return product("s,s->", steps, targets.weights) + product("f,f->", ranking, targets.flip_weights)
