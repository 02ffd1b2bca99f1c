"""The state of a scene: a digest of all that Cycles sees of it, the same in every frame and folder.

`walk` reads every property that can be reached from the scene, but for those in `ignored`.
`animation` stands in for values that change with the frame, and `external` for files on disk.
"""
