"""From node properties to a feature matrix: type detection, selection and encoders."""
