"""Pages and summaries of reviews."""
