"""A scenario as a Gymnasium environment."""

from importlib.util import find_spec

from feedsim.errors import InputError, missing_extra

if find_spec("gymnasium") is None:
    raise InputError(f"feedsim.FeedEnv {missing_extra('gym')}")
