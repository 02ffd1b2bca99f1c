"""A render in two stages: each frame is traced once into a file, and finished afterwards."""
