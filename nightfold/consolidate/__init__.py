"""Takes waiting days from messages to commits: observe, reconcile, render, commit."""
