"""The Quell Denoise compositor node.

`plan` reads from the tree what each node has to show, and changes nothing. The one `cache` fills
the nodes' `slots` to match, a `batch` at a time, both `in_render` and `in_editor`.
"""
