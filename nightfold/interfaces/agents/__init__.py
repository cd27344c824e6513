"""Memory for agent frameworks and Claude Code. Each framework is an extra, and only its own module imports it."""
