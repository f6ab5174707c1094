"""The paper's four linear scorers: their losses, the fit, and their checkpoints."""
