"""Importers. Each format is a module with `recognises(file)` and `read(file, answers)`, and stores nothing."""
