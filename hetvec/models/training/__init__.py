"""What every neural method shares: inputs, the training loop, task heads and stored encoders."""
