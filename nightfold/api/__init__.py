"""The Python API. The command line, MCP and HTTP are faces on it.

What is slow to load is imported inside the method that needs it, so that reading starts fast.
"""
