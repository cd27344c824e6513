"""The assets and their checks: thin wrappers over the library."""
