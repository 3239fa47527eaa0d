"""What builds a graph and runs it. No file here knows any one graph."""
