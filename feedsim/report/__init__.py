"""Reports for the terminal and as HTML, and the charts and wording that studies share."""
