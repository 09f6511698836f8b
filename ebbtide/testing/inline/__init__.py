"""Running the real workflows and activities in this process, with no Temporal server."""
