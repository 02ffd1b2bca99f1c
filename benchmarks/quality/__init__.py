"""The quality benchmark: scenes of our own, their converged references, and the measurements."""
