"""From traces to one pooled hidden state per step: tokens, the prefix tree, extraction and the store."""
