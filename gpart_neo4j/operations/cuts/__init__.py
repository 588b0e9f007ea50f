"""What the partitioning operations share: weights, scores, pinned nodes and GAP's set-up."""
