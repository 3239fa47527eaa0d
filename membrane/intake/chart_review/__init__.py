"""Medical records and rule packs, from their files."""
