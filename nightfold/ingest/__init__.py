"""Logs in: reads files and the inbox, and stores their messages."""
