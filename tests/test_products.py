import jax
import jax.numpy as jnp
import numpy as np
import pytest

from audit_jax import load_model, step_states
from audit_jax.runtime import products


@pytest.fixture
def cpu(tmp_path, monkeypatch):
    """Makes this a CPU with the given flags."""
    if jax.default_backend() != "cpu":
        pytest.skip("only a CPU widens")

    def with_flags(flags):
        (tmp_path / "cpuinfo").write_text(f"processor : 0\nflags : {flags}\n")
        monkeypatch.setattr(products, "_CPU_INFO", tmp_path / "cpuinfo")
        products.widens.cache_clear()
        jax.clear_caches()

    yield with_flags
    products.widens.cache_clear()
    jax.clear_caches()


@pytest.mark.parametrize(
    ("flags", "dtype"),
    [
        ("avx2 fma", "float32"),
        ("avx2 avx512f", "float32"),
        ("avx512_bf16 vaes", "bfloat16"),
        ("asimd bf16", "bfloat16"),
    ],
)
def test_operands_are_widened_only_without_bfloat16_instructions_and_stay_rounded(cpu, flags, dtype):
    cpu(flags)
    a, b = np.random.default_rng(0).normal(size=(2, 64, 64)).astype(np.float32)

    def multiply(a, b):
        return products.product("ij,jk->ik", a.astype(jnp.bfloat16), b.astype(jnp.bfloat16))

    (dot,) = (one for one in jax.make_jaxpr(multiply)(a, b).eqns if one.primitive.name == "dot_general")
    assert [str(operand.aval.dtype) for operand in dot.invars] == [dtype] * 2
    exact = a.astype(jnp.bfloat16).astype(float) @ b.astype(jnp.bfloat16).astype(float)
    np.testing.assert_allclose(jax.jit(multiply)(a, b), exact, atol=1e-4)


def test_widened_states_are_those_of_bfloat16_and_not_those_of_float32(cpu, tiny, tiny_model, pair):
    states = []
    for flags in ("avx512_bf16", "avx2"):
        cpu(flags)
        states.append(step_states(load_model(tiny), pair, layers=1))
    native, widened = states
    assert np.linalg.norm(widened - native) < 0.1 * np.linalg.norm(step_states(tiny_model, pair, layers=1) - native)
