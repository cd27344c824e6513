"""Logs that stay where they are and go on growing: a database's table, a bucket or a folder."""
