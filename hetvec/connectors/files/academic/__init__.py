"""OpenAlex and Open Academic Graph JSON lines, read into one schema."""
