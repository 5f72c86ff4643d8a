"""One `Result` for every study, saved and opened one way."""
