"""What the dashboard knows, with no drawing: these modules do not import Streamlit."""
