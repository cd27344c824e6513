"""Everything that writes to one user's store, index and repo."""
