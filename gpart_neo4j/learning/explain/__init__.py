"""Why a model answers as it does: the importance of its inputs, and each answer's reasons."""
