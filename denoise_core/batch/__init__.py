"""Turning files and patterns into jobs, and running those on this machine or on a farm."""
