"""A config's models, taken from extraction to publishing. `orchestration` adds Prefect."""
