"""The lesson about a personalised feed."""

from claims.evidence import claims_of

claim = claims_of("personal_feed")
ANYONE, POOL, TIERS = "pool_for_anyone", "matched_pool", "matched_tiers"


@claim("pool_for_anyone gains nothing: its slots are seldom clicked")
def _(runs):
    yield runs.gain(ANYONE, "greedy", "clicks").below(0.005)
    yield runs(ANYONE, "pool_ctr").below(0.035)


@claim("matched_pool's slots get over three times that CTR")
def _(runs):
    yield runs.gap(POOL, ANYONE, "pool_ctr").above()
    yield (runs(POOL, "pool_ctr") / runs(ANYONE, "pool_ctr")).about(3)


@claim("It wins about 3% more clicks than greedy, and so does matched_tiers")
def _(runs):
    for policy in POOL, TIERS:
        yield (found := runs.gain(policy, "greedy", "clicks")).above()
        yield found.about(0.015, 0.045)


@claim("bayes_ucb gains less on average, though it leaves the most discoverable items")
def _(runs):
    yield runs.gap("bayes_ucb", POOL, "clicks").about(high=0)
    yield runs.gain("bayes_ucb", "greedy", "clicks").about(0, 0.025)
    for other in "greedy", ANYONE, POOL, TIERS:
        yield runs.gap("bayes_ucb", other, "discoverable_corpus").above()


@claim("Now greedy tries every item anyway, and matched_pool's gain is gone")
def _(runs):
    sparse = runs.bundle("niche_crowding", "5 a day")
    yield sparse.gain(POOL, "greedy", "clicks").below(0.01)
    yield sparse("greedy", "starved_share").below(0.02)
