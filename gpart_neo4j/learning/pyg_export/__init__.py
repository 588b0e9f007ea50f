"""Exports a graph as PyG's `Data` or `HeteroData`."""
