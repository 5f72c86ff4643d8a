"""A `Report` of blocks, rendered for the terminal and as HTML; chart style; numbers in words."""
