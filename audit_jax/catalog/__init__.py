"""Each edit, metric, control and grade, defined once. The audit, the terminal, the page and the exports read these."""
