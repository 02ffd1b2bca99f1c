"""What the GPU back ends share: the device, memory, copies, replay, pixel maths and the probe.

A GPU back end is a function from a network to a `Schedule`, which `GpuBackend` runs.
"""
