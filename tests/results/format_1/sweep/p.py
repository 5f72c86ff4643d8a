import feedsim


class Mine(feedsim.Ranker):
    def score(self, requests, items):
        return items.mean
