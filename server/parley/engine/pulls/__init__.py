"""Reviewing a pull request, and posting the review to it."""
