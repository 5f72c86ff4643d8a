"""One folder for each study. Start with `study.py`, and with `decision.py` for how they choose."""
