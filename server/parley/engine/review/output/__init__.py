"""Step 7: prepares a finished review for a terminal or a CI service.

`gate` decides whether it passes, `ci_formats` writes SARIF and annotations, and `masking` hides
secrets.

API: `ci_formats`, `gate`, `masking`.
"""
