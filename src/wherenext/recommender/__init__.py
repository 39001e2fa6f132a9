"""The fitted model: fit, recommend, update, save and load."""
