"""Checking and converting an agent's configuration.

API: `convert`, `convert_report`.
"""
