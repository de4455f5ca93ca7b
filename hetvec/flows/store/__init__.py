"""The run store: every run's record and results, under `HETVEC_HOME`."""
