"""Step 3: parses the reviewers' replies into claims, while they are still being written.

`reply` follows a whole reply, and `claim_stream` one message of it, using `json_scanner`. `sarif`
reads static analysers' output, and `refusals` detects a reviewer that gave up.
"""
