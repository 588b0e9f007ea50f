"""Boosted trees on what lies at the far end of typed paths."""
