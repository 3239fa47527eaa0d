"""A shop's week of mail. The mails, their labels and the answers to their prompts are all written by models."""
