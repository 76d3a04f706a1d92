"""The cache: keys, atomic writes and formats."""
