"""The returns page, where a customer says for certain what they want. It faces the public."""
