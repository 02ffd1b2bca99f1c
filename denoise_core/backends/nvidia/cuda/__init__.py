"""The U-Net in half precision on Quell's own tensor-core kernels. It needs CuPy alone."""
