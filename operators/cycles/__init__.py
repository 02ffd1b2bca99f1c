"""The code that drives Cycles during a render, on behalf of all the features.

`engine` wraps Cycles. `lifecycle` follows a render from start to end, and calls each feature's
`Step` with its `Render` state. A step gets pixels from a `Tracer`, and writes them into the
`result`. After a render, a `snapshot` reads the pixels and a `replay` puts others in their place.
"""
