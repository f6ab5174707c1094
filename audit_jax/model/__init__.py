"""One decoder for every model family, the loading of Hugging Face checkpoints into it, and the layout of its text."""
