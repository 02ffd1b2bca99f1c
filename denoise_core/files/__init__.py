"""Reading image files into frames, and writing denoised frames back to image files."""
