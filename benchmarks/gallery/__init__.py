"""Small, difficult Cycles scenes. Quell's defaults must not lose to Blender's denoiser in any."""
