"""Runs on IBM's service: the account, what a job may hold, and sending and collecting jobs."""
