"""Corpora, generated noises, and the mixtures drawn from them."""
