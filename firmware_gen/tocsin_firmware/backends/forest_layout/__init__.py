"""How trees are laid out for speed, in C and in Python alike."""
