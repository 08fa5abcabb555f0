"""Runs on IBM's service: the account, the record of jobs, and sending and collecting them."""
