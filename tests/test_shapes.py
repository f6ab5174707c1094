"""The annotations of arrays are checked while the tests run."""

import jax.numpy as jnp
import jaxtyping
import numpy as np
import pytest

from audit_jax.scorers.losses import Targets, loss


def test_an_array_of_the_wrong_shape_is_an_error():
    targets, flips = Targets(jnp.zeros(3), jnp.ones(3), jnp.zeros(1)), jnp.zeros((1, 2), int)
    assert loss(jnp.zeros(3), targets, flips) == pytest.approx(3 * np.log(2))
    with pytest.raises(jaxtyping.TypeCheckError):
        loss(jnp.zeros(3), targets, jnp.zeros((1, 3), int))
