"""What people tell memory directly: things to remember, todos, corrections and hand edits."""
