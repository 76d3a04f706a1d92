"""The cache on disk: its keys, its file format, and reading, writing and removing what it holds."""
