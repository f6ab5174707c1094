"""Counterfactual word problems: GSM8K's solutions, re-executed with one number of the question changed."""

from audit_jax.worlds.gsm8k.pairing import generate

__all__ = ["generate"]
