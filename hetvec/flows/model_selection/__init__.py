"""Methods and settings judged on one split: what compare and tune run."""
