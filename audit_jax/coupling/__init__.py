"""Verifier-coupled reasoning: training, the ladder from decodable to faithful, and remedies."""
