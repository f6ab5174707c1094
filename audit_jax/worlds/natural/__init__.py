"""Twins of natural solutions, made by a program only where it is sure of the label."""

from audit_jax.worlds.natural.editing import edit_traces, make_edits

__all__ = ["edit_traces", "make_edits"]
