"""All that is for NVIDIA's GPUs.

`setup` finds, installs and loads the libraries. `runtime` drives a card, for any schedule of a
network. `cudnn` and `cuda` are the two ways to make such a schedule.
"""
