"""A trained model to and from JSON and arrays, in every released format."""
