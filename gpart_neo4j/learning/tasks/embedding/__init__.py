"""A vector for each node: from properties and structure alone, or from a trained model."""
