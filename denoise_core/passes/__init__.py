"""Render buffers, and taking them apart into pictures for the network and back."""
