"""What the page shows of a verifier-coupled training run."""
