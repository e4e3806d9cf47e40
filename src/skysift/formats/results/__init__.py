"""Results, one format per file."""
