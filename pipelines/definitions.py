"""The code location, for the home that NIGHTFOLD_HOME names."""

from nightfold.pipelines.building import build
from nightfold.storage.home import Home

defs = build(Home())
