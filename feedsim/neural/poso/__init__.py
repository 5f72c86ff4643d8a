"""What POSO does: variants of one network, trained on one log and tested on later days."""
