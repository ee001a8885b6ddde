"""Scoring a set of mixtures, reports, pictures and speed."""
