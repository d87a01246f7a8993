"""Several models, agents and seeds, run in parallel and stored in a folder."""
