"""What played episodes and steps were worth. It is the same code for every agent."""
