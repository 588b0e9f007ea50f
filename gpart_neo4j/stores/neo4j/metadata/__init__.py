"""gpart's own nodes: saved models, the job queue, and the records of results and shards."""
