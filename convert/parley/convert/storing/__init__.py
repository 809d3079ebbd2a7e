"""Bringing files in line with what is wanted, without harming what is the user's."""
