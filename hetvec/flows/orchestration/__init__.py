"""The pipeline as a Prefect flow. No other package imports Prefect."""

import os

# Prefect starts its telemetry when it is imported, so these come first.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
