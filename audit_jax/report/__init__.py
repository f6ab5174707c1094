"""The page, with its figures and tables."""
