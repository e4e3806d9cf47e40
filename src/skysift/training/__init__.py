"""Learning a model from labelled images. This needs PyTorch."""
