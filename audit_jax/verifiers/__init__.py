"""All that scores the steps of traces. Each verifier meets the protocol in interface.py."""
