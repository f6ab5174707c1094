"""Probes on a model's hidden states: their kinds, their losses, fitting, cross-fitting and saving."""
