"""Results in words and plain text, as the terminal prints them and the page says them. It decides no grade."""
