"""The finite-horizon MDP, and the built-in ones."""
