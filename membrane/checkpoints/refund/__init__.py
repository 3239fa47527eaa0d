"""The refund desk's own tables: the order index and the payout list."""
