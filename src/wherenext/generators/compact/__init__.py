"""The compact generator: a memory of the user's places and a generator of new ones, small enough for a laptop."""
