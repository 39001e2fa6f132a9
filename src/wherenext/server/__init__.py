"""The HTTP door: requests are gathered into batches for a model that can be replaced while it runs."""
