"""GAP: partitioning by a network trained without labels (Nazi et al. 2019, arXiv:1903.00614)."""
