"""The records of written results: which nodes got which values, from which run."""
