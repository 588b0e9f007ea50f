"""Written results: which nodes got which values, and writing and removing only those."""
