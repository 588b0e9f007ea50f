"""Supervised learning on nodes: what every task shares, and under `tasks/` what each one adds."""
