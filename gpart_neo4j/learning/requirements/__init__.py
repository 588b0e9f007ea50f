"""The inputs that a trained model cannot do without: finding them, and checking for them."""
