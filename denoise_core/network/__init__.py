"""The U-Net as data: weight files, their catalogue, and the graph that back ends compile."""
