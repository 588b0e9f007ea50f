"""What learning and GAP share: adjacency operators, layers, models, loaders and optimisers."""
