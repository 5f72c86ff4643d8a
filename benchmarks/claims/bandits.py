"""The lessons about exploring as such: plain and contextual bandits, and random traffic."""

from claims.evidence import Figure, claims_of

claim = claims_of("slot_machines")
EARLY, LATE = (0, 3), (14, 17)
LEARNERS = "epsilon_greedy", "ucb_tuned", "thompson"


@claim("It never learns, and loses steadily")
def _(runs):
    yield runs.gap("spread_evenly", "thompson", "regret").above()
    early, late = (runs("spread_evenly", "regret", days) for days in (EARLY, LATE))
    yield late.over_mean(early).about(0.8, 1.2)


@claim("The learners lose early, and then much more slowly")
def _(runs):
    for policy in LEARNERS:
        early, late = (runs(policy, "regret", days) for days in (EARLY, LATE))
        yield (late - early).below()
        yield late.over_mean(early).about(high=0.5)


@claim("ucb_tuned then explores so much that it loses several times as much")
def _(runs):
    taught = runs.varied({"policies.ucb_tuned.c": 2}, "ucb_tuned")
    yield taught("ucb_tuned", "regret").over_mean(runs("ucb_tuned", "regret")).above(3)


claim = claims_of("contextual")
TOLD_ALL = "linucb", "linear_thompson", "personal_greedy"


@claim("profile_only adds 1 or 2 points of CTR to no_context")
def _(runs):
    yield (gap := runs.gap("profile_only", "no_context", "ctr")).above()
    yield gap.about(0.005, 0.025)


@claim("The user's history takes that to about 6")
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
LOG = "random_5"


def miss(runs, target, method):
    """As a share of the truth."""
    truth = runs.judged(LOG, target)
    return Figure(
        f"{target}.{method} error", runs.judged(LOG, target, method).values / truth.values - 1
    )


@claim("make one_list look better than the feed it would replace, though it is worse")
def _(runs):
    yield (runs.judged(LOG, "one_list", "item_rates") - runs(LOG, "ctr")).above()
    yield (runs.judged(LOG, "one_list") - runs(LOG, "ctr")).below()
    yield runs.gap("one_list", "no_random", "ctr").below()


@claim("The random slice is noisy, but over many seeds its mean is within a tenth of the truth")
def _(runs):
    error = miss(runs, "one_list", "ips")
    yield error.about(-0.1, 0.1)
    yield Figure(f"|{error.label}|", abs(error.values)).above(0.02)


@claim("fresh_boost, the item rates miss by much less")
def _(runs):
    boost, one_list = (abs(miss(runs, t, "item_rates").values) for t in ("fresh_boost", "one_list"))
    yield Figure("|error| of item rates, fresh_boost − one_list", boost - one_list).below(-0.05)
