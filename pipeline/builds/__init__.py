"""A tree and a profile in; a cached, verified installation out."""
