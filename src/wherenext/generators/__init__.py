"""Models that score the next code of an ID. They never search or filter."""
