"""Proves a finding: an agent writes a test for it, and Parley runs that test in the sandbox.

`runner` asks the prover, within a review or in the run that `operation` plans. `code_versions`
copies the code before and after the change, and `checker` runs the test on each. `false_failures`
and `variants` catch tests that fail for the wrong reason.

API: `proof_text`.
"""
