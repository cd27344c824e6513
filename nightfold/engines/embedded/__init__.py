"""The default engine: MiniLM with small learned adapters and heads. It needs no key, no server and no GPU."""
