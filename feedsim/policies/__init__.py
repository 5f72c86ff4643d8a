"""The policies, which decide what is shown. Nothing here may import the world."""
