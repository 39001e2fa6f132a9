"""Tables, requests and the checks on them."""
