"""Builds the parts of a prompt that several kinds of run share.

`question` joins the project's `instructions`, the `selection` of code and the user's question.
`masking` removes secrets from every prompt before it is sent.

API: `selection`.
"""
