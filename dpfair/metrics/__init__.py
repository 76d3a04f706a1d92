"""Computing metrics from scores: each group's rates, the gaps between groups, and their uncertainty."""
