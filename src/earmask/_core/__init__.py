"""Helpers that every package shares. Nothing here is public."""
