"""One module for each source of examples and its verifier."""
