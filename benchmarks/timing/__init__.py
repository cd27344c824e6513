"""The rows of speed.py, and what they measure with."""
