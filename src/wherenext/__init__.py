"""Local recommendation with geo-aware semantic IDs."""
