"""Runs a study's tasks on local cores or a cluster, and saves each run so that it can resume."""
