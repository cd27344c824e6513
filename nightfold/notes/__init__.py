"""Turns facts and digests into Markdown, and reads hand edits back. Pure: text in, text out."""
