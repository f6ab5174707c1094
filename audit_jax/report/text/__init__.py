"""Puts results into words and plain text, for the terminal, the notebook and the page."""
