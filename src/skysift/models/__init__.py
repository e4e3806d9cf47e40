"""The model file, its card, the CPU runtime and the decoding of its outputs."""
