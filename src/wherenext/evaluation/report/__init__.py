"""The HTML report: one file that needs no network, and whose page and maps the explorer shares."""
