"""One folder for each question: how to run it, and how to tell its answer."""
