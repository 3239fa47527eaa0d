"""Chart review beyond the rules: what a model is asked, and what becomes of findings."""
