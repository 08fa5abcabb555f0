"""Seeds, measured figures with their standard errors, and verdicts on claims about them."""
