"""Panels, properties, preferences and menus. They draw, and decide nothing."""
