"""The measurements and checks behind `quell bench` and `quell doctor --gpu-report`."""
