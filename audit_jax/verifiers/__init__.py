"""All that scores the steps of traces."""
