"""The add-on for the live page, on which a class watches the real engine and steers it."""

from feedsim.api import COMMANDS

COMMANDS.append(f"{__name__}.command:serve")
