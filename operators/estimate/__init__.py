"""How many samples Quell needs for the picture that Blender's denoiser gives now."""
