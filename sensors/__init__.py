"""Sensors for the inbox, pending work and failures."""
