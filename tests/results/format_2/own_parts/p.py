import feedsim


class Newest(feedsim.Pool):
    def queue(self, items, served, dealt):
        return feedsim.Queue(items.id[::-1], 8)


class Depth(feedsim.Metric):
    tallies = ("shown",)

    def observe(self, shown):
        self.sums["shown"] += len(shown)

    def measure(self, sums):
        return sums["shown"]


class Idle(feedsim.Mechanism):
    reacts = False
