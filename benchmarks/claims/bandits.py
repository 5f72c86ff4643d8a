"""The lessons about exploring as such: plain and contextual bandits, and random traffic."""

import numpy as np

from claims.evidence import Figure, claims_of

claim = claims_of("slot_machines")
EARLY, LATE = (0, 3), (14, 17)
LEARNERS = "epsilon_greedy", "ucb_tuned", "thompson"


@claim("Sticking and spreading both lose steadily")
def _(runs):
    for policy in "stick_with_one", "spread_evenly":
        yield runs.gap(policy, "thompson", "regret").above()
        early, late = (runs(policy, "regret", days) for days in (EARLY, LATE))
        yield late.over_mean(early).about(0.8, 1.2)


@claim("The learners lose early, and then much more slowly")
def _(runs):
    for policy in LEARNERS:
        early, late = (runs(policy, "regret", days) for days in (EARLY, LATE))
        yield (late - early).below()
        yield late.over_mean(early).about(high=0.5)


@claim("UCB with the often-taught c = 2 explores so much that it loses several times as much")
def _(runs):
    yield runs.gain("ucb_as_taught", "ucb_tuned", "regret").above(2)


claim = claims_of("contextual")
TOLD_ALL = "linucb", "linear_thompson", "personal_greedy"


@claim("The profile adds 1 or 2 points of CTR")
def _(runs):
    yield (gap := runs.gap("profile_only", "no_context", "ctr")).above()
    yield gap.about(0.005, 0.025)


@claim("the user's clicks take that to about 6")
def _(runs):
    for policy in "linucb", "linear_thompson":
        yield (gap := runs.gap(policy, "no_context", "ctr")).above()
        yield gap.about(0.045, 0.075)


@claim("a gain that grows as histories do")
def _(runs):
    early, late = (runs.gap("linucb", "no_context", "ctr", d) for d in ((0, 2), runs.last(5)))
    yield (late - early).above()


@claim("end up within 2 points of each other: here the context matters more than the algorithm")
def _(runs):
    for policy, other in zip(TOLD_ALL, TOLD_ALL[1:] + TOLD_ALL[:1], strict=True):
        yield runs.gap(policy, other, "ctr").within(0.02)


@claim("Feeds also get narrower")
def _(runs):
    yield runs.gap("linucb", "no_context", "topic_entropy").below()


@claim("Context then moves CTR by under a point")
def _(runs):
    alike = runs.varied({"topics.taste_spread": 0}, "no_context linucb")
    yield (gap := alike.gap("linucb", "no_context", "ctr")).below(0.01)
    yield gap.within(0.01)


claim = claims_of("random_traffic")


def offline(runs, target, method=None):
    """A method's estimates of a target's CTR from the log of random_5, or else the truth."""
    found = runs.results.summary["offline"]["random_5"]["targets"][target]
    values = (found["estimates"][method] if method else found["truth"])["values"]
    return Figure(f"{target}.{method or 'truth'}", np.array(values, float))


def miss(runs, target, method):
    """As a share of the truth."""
    truth = offline(runs, target)
    return Figure(
        f"{target}.{method} error", offline(runs, target, method).values / truth.values - 1
    )


@claim("The log makes one list look better than the feed it would replace, though it is worse")
def _(runs):
    yield (offline(runs, "one_list", "item_rates") - runs("random_5", "ctr")).above()
    yield (offline(runs, "one_list") - runs("random_5", "ctr")).below()
    yield runs.gap("one_list", "no_random", "ctr").below()


@claim("The random slice is noisy, but its mean is within a tenth of the truth")
def _(runs):
    error = miss(runs, "one_list", "ips")
    yield error.about(-0.1, 0.1)
    yield Figure(f"|{error.label}|", abs(error.values)).above(0.02)


@claim("the log's item rates miss by much less than they do for the list")
def _(runs):
    boost, one_list = (abs(miss(runs, t, "item_rates").values) for t in ("fresh_boost", "one_list"))
    yield Figure("|error| of item rates, fresh_boost − one_list", boost - one_list).below(-0.05)
