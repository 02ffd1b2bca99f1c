"""Corrections for what the networks get wrong. `steps` applies them in order."""
