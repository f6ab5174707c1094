"""Short Python programs, with claims about their cost and shape that come from their syntax trees and from runs."""

from audit_jax.settings.code.examples import make

__all__ = ["make"]
