"""The command line, HTTP and MCP: thin faces on the API."""
