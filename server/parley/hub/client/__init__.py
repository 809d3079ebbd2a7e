"""One identity and its rooms. It believes nothing from a hub that it can check."""
