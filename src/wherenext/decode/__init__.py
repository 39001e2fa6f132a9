"""From a generator's scores to places that exist and can be reached."""
