"""Every operation of the crew, written once for all surfaces."""
