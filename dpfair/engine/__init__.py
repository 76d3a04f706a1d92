"""Training networks: the stacked engine, and Opacus to check it against. Most modules load torch."""
