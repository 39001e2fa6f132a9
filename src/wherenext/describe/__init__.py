"""Addresses, profiles and text vectors for places."""
