"""Ordinary properties as a feature matrix."""
