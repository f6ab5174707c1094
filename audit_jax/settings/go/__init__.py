"""Go positions, with claims about who is winning and where to play that come from KataGo."""

from audit_jax.settings.go.examples import make

__all__ = ["make"]
