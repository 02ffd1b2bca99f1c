"""Arrays to an array: the choice of network, exposure, guide prefiltering and tiles."""
