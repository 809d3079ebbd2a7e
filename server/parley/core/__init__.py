"""Utilities that every layer shares. They know nothing of agents or runs."""
