"""The surface that agents call: the Model Context Protocol on standard input and output."""
