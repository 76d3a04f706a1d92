"""Training: the stacked engine, and Opacus as its standard of correctness. Importing these loads torch."""
