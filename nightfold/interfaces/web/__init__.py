"""`nightfold serve`: the HTTP API and the memory browser."""
