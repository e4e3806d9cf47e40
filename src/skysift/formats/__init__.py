"""Label and result formats, one per file."""
