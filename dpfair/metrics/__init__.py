"""Arrays in, tables out: rates by group, gaps, and their uncertainty."""
