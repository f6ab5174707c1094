"""Traces, the pool of their steps, twins, splits, the layout of their text, and the rows of results."""
