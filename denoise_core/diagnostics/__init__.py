"""What `quell bench` and `quell doctor --gpu-report` measure, in one race against OIDN."""
