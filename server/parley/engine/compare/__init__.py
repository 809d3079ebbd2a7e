"""Compare: one prompt, several targets. In write mode each makes a patch."""
