"""A record's review: `checks` are the fixed rules, and `review` is what models and people add."""
