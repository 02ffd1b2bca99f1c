"""Choosing a back end: `choice` ranks those that pass their `self_test` on one of the `devices`."""
