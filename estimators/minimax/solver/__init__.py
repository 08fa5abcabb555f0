"""The maximisation of the conditional Holevo information, over weights and support points."""
