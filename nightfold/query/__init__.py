"""Reads a memory: context, search, todos, tally, provenance and notes."""
