"""Everything on disk: the home, and each user's store, repo and index; the ledger; the pending markers."""
