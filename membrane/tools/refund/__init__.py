"""Where orders are read, and who pays."""
