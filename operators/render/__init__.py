"""Denoising a render: each one as it is traced, or the latest by a button; and judging it."""
