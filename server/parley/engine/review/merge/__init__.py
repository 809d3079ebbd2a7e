"""Step 5: merges the claims about one problem into one finding, and counts its votes.

`collector` holds a review's claims. `matcher` groups them with each other and with earlier
findings, by the model's `grouping_call` or by `clustering` on `similarity` of `terms`. `votes`
makes a finding of each group. `added_secrets` adds Parley's own warnings.

API: `added_secrets`, `saved_reviews`.
"""
