def names_in(folder):
    """Return all that a folder holds, hidden drafts too."""
    return sorted(path.name for path in folder.iterdir())
