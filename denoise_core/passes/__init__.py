"""Frames to frames: pass roles, light passes and time."""
