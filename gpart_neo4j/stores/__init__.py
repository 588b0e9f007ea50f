"""Where graphs come from and answers go."""
