"""The pipeline's steps, the run store and the Prefect flows around them."""
