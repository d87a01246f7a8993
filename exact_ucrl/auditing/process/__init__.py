"""The child process in which audited code runs."""
