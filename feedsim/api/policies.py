"""The parts of a policy, and what the platform hands them."""

from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import LONGEST_WINDOW, MINUTES_PER_DAY, Layout, PeakLoad, needs_newcomers
from feedsim.feed.messages import Context, Requests, Slates, Source
from feedsim.feed.platform import RECENT_CLICKS, VETERAN
from feedsim.policies.part import Part, needs
from feedsim.policies.policy import Policy, is_personal
from feedsim.policies.ranker import Ranker
from feedsim.policies.rankers.linear import Regressions
from feedsim.policies.settings import PolicySettings
