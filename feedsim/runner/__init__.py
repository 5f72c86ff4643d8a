"""Tasks on cores or a cluster: progress, saving each finished run, resuming and failure."""
