"""Erases words for good, from the store and from all of git's history."""
