"""What takes the place of a GPU, below the code under test: CuPy, cuDNN's execution, the chip."""
