"""Running one image through one network: the choice of network, exposure, guides and tiles."""
