"""Training loops, written once for every generator."""
