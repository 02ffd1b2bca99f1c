"""Trains the networks that are Quell's own, on random scenes that Cycles renders."""
