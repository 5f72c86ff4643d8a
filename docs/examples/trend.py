"""A mechanism that lifts one topic for a week."""

import numpy as np

import feedsim


class Trend(feedsim.Mechanism):
    reacts = False  # No policy can change it.

    class Settings(feedsim.Settings):
        topic: int = feedsim.setting(0, "The topic that trends", ge=0)
        first_day: int = feedsim.setting(7, "The first of its seven days", ge=0)
        lift: float = feedsim.setting(3.0, "Multiplies its click chances", ge=0)

    @classmethod
    def objection(cls, settings, layout):
        if settings.topic >= layout.topics:
            return f"there is no topic {settings.topic}. Add [topics], or raise its count."
        return None

    def appeal(self, users, items, time_days):
        trending = 0 <= self.day - self.settings.first_day < 7
        on_topic = self.items.topic[items] == self.settings.topic
        return np.where(trending & on_topic, self.settings.lift, 1.0)
