"""How a graph reaches a network: its input columns, its batches, and what the device can take."""
