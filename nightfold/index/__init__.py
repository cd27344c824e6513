"""Keeps a user's index equal to the fold of their journal, and renders files from it."""
