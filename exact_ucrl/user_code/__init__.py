"""A user's code: `loading` finds it by name, and `sending` copies it to another process."""
