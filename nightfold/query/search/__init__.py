"""Ranks one user's messages, facts and digests against a query."""
