"""Executable worlds, the traces made from pairs of them, and the checks that those traces must pass."""
