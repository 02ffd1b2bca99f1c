"""The Quell Denoise node: `group` is what the compositor runs, and the rest fills its slots."""
