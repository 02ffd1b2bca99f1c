"""What `cudnn` and `cuda` share: the device, memory, copies, replay and the pixel maths.

Each is a function from a network to a `Schedule`, which `GpuBackend` runs.
"""
