"""Training networks: the stacked engine, and Opacus to check it against. All but ``runs`` load torch."""
