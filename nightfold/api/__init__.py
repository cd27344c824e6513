"""The Python API: `Memory` for one user, and the operator's calls on a home."""
