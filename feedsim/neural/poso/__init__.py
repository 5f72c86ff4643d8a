"""The POSO study: variants of one network are trained on one log and tested on later days."""
