"""Tables of real or simulated clicks, read as people save them."""
