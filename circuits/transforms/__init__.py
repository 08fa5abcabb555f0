"""Reading and rewriting circuits, whoever built them."""
