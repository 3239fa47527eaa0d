"""Looking after a home: checking, pruning, replaying and measuring."""
