"""Running on several ranks: the communicator, which rank owns which node, and the halo."""
