"""Corrections for what the networks get wrong. `stage` applies them in order."""
