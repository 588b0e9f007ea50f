"""The networks, one per file. `nn/methods.py` lists them."""
