"""All that a real platform would know. Policies read this, and never the world's truth."""
