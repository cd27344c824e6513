"""`python -m nightfold` is the command line."""

from nightfold.interfaces.cli import start

start()
