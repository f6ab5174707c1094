"""What the page shows of a validity audit."""
