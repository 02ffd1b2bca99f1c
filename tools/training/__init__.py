"""Trains Quell's own networks on random scenes rendered with Cycles."""
