"""Shows results in the terminal, in a notebook, and on a page with figures and tables. It decides nothing."""
