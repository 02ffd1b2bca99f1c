"""Image files to frames, and denoised frames back into image files."""
