"""From properties to a feature matrix: type detection, selection, encoders and aggregates."""

MAX_AGGREGATE_COLUMNS = 512
"""Once the aggregates of relationship properties are this wide, no more are added unasked."""
