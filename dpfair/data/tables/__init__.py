"""Users' own tables: read a file as it was saved, then make a dataset of it with a recipe."""
