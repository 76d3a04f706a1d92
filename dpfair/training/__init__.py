"""What can be trained: the presets of the network, boosted trees, and the options that choose among them."""
