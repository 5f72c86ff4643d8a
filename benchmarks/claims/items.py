"""The lessons about new items."""

from dataclasses import replace

from claims.evidence import claims_of

claim = claims_of("item_cold_start")
PRIORS = "content_prior", "creator_prior", "search_prior", "combined_prior"


@claim("Any remedy beats none, though a boost does least")
def _(runs):
    yield runs.gap("boost", "no_remedy", "ctr").above()
    for other in "guarantee", "blind_pool", *PRIORS:
        yield runs.gap(other, "boost", "ctr").above()


@claim("A blind pool that gives every item a little starves none")
def _(runs):
    yield runs("blind_pool", "starved_share").below(0.01)


@claim("the content prior adds about 6%, the combined one about 7%")
def _(runs):
    for prior, gain in ("content_prior", 0.06), ("combined_prior", 0.07):
        yield (found := runs.gain(prior, "blind_pool", "ctr")).above()
        yield found.about(gain - 0.025, gain + 0.025)


@claim("the creator prior less, and search under 3%")
def _(runs):
    yield runs.gap("creator_prior", "combined_prior", "ctr").below()
    yield runs.gain("creator_prior", "blind_pool", "ctr").about(0, 0.05)
    yield runs.gain("search_prior", "blind_pool", "ctr").about(-0.03, 0.03)


@claim("The guided pools starve a quarter to a half of new items")
def _(runs):
    for prior in PRIORS:
        yield runs(prior, "starved_share").about(0.25, 0.5)


@claim("Under the creator prior about half of new creators give up")
def _(runs):
    yield runs.gap("creator_prior", "blind_pool", "new_creator_survival").below()
    yield runs("creator_prior", "new_creator_survival").about(0.4, 0.6)


@claim("the blind pool and the guarantee keep nearly all")
def _(runs):
    for policy in "blind_pool", "guarantee":
        yield runs(policy, "new_creator_survival").about(0.95)


@claim("The content prior then does worse than the blind pool")
def _(runs):
    blind = runs.varied({"content.quality_correlation": 0}, "blind_pool content_prior")
    yield blind.gap("content_prior", "blind_pool", "ctr").below()


claim = claims_of("tiered_pools")
KILLED, PROMOTED = "good_items_killed", "poor_items_promoted"


@claim("The lower bound kills over half of the good items, far more than the raw CTR does")
def _(runs):
    yield runs("lower_bound", KILLED).about(0.5)
    yield runs.gap("lower_bound", "raw_ctr", KILLED).above(0.2)


@claim("Smoothing makes the gate a little stricter")
def _(runs):
    yield (spent := runs.gain("smoothed", "raw_ctr", "pool_share")).below()
    yield spent.about(-0.2)
    yield runs.gap("smoothed", "raw_ctr", KILLED).about(0, 0.1)


@claim("when it is unsure, and makes fewer mistakes of both kinds than the raw CTR")
def _(runs):
    for mistake in KILLED, PROMOTED:
        yield runs.gap("three_way", "raw_ctr", mistake).below()


@claim("Yet the harsh gate wins on clicks here, since it spends least on trials")
def _(runs):
    for other in "raw_ctr", "smoothed", "three_way":
        yield runs.gap("lower_bound", other, "clicks").above()
        yield runs.gap("lower_bound", other, "pool_share").below()


@claim("Cut the three-way pool's share to 0.1, and its backlog grows")
def _(runs):
    cut = runs.varied({"policies.three_way.pool.share": 0.1}, "three_way")
    yield (cut("three_way", "pool_backlog") - runs("three_way", "pool_backlog")).above()


claim = claims_of("how_much_to_explore")
FEEDS = "news", "films"


def at(runs, feed, share):
    return runs.bundle("feed_type", feed, {"policies.pool.pool.share": share})


def gain_at(runs, feed, share):
    gain = at(runs, feed, share).gain("pool", "greedy", "clicks")
    return replace(gain, label=f"gain in clicks, {feed} at {share:.0%}")


@claim("In both feeds 5% pays, and at 30% the gain over 25 days is all but gone")
def _(runs):
    for feed in FEEDS:
        yield gain_at(runs, feed, 0.05).above()
        yield (gain_at(runs, feed, 0.3) - gain_at(runs, feed, 0.05)).below()
        yield gain_at(runs, feed, 0.3).about(high={"news": 0.01, "films": 0.035}[feed])


@claim("News gains only a few per cent: stories fade so fast that greedy must try new ones anyway")
def _(runs):
    yield gain_at(runs, "news", 0.05).about(0.01, 0.06)
    yield at(runs, "news", 0.05)("greedy", "starved_share").below(0.3)


@claim("Films gain about an eighth, since greedy never tries a new one")
def _(runs):
    yield gain_at(runs, "films", 0.05).about(0.085, 0.165)
    yield at(runs, "films", 0.05)("greedy", "starved_share").above(0.98)
