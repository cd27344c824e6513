"""From messages and observations to episodes, digests, people and facts. Pure."""
