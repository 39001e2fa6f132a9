"""Typed settings, one file for each section of a TOML config."""
