"""Two agents taking turns: a debate over a plan, or a free conversation."""
