"""The PyTorch networks. Each takes (N, H, W, 3) uint8 RGB pixels."""
