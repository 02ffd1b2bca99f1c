"""The U-Net in half precision through cuDNN's graph API."""
