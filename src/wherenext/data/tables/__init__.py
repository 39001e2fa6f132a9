"""From a file or a frame, as people have it, to checked columns. `data.read` is the way in."""
