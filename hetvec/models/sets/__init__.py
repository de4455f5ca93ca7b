"""Learning on sets of small graphs: classifying them, and pre-training for that."""
