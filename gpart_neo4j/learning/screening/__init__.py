"""Finding the inputs that must not be learnt from: identifiers and target leaks."""
