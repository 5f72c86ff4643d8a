"""A prior, a pool and a re-ranker."""

import numpy as np

import feedsim


class TopicMean(feedsim.Prior):
    """Expects an item to do as well as its topic has. None means that it cannot tell yet."""

    def predict(self, items):
        known, topics = items.everything(), self.layout.topics
        clicks = np.bincount(known.topic, known.early_clicks, topics)
        trials = np.bincount(known.topic, known.early_trials, topics)
        return np.minimum(clicks / trials, 1)[items.topic] if trials.min() > 100 else None


class NewestFirst(feedsim.Pool):
    """Serves the newest items first, each up to a number of impressions."""

    class Settings(feedsim.Pool.Settings):
        goal: int = feedsim.setting(50, "Impressions for each item", ge=1)

    def queue(self, items, served, dealt):
        return feedsim.Queue(items.id[np.argsort(items.age_days)], self.settings.goal)


class YoungOnTop(feedsim.Reranker):
    """Keeps the ranker's slate, and orders it by age."""

    def rerank(self, requests, items, listed, scores):
        slates = listed[:, : self.layout.slots]
        age = np.where(slates < 0, np.inf, items.age_days[np.searchsorted(items.id, slates)])
        return np.take_along_axis(slates, np.argsort(age, axis=1), axis=1)
