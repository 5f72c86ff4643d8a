"""The lessons about new items."""

from claims.evidence import claims_of

claim = claims_of("item_cold_start")
PRIORS = "content_prior", "creator_prior"


@claim("Every remedy beats no_remedy on CTR")
def _(runs):
    for remedy in "guarantee", "blind_pool", *PRIORS:
        yield runs.gap(remedy, "no_remedy", "ctr").above()


@claim("blind_pool gives every item a little, starves none")
def _(runs):
    yield runs("blind_pool", "starved_share").below(0.01)


@claim("content_prior adds about 6%")
def _(runs):
    yield (found := runs.gain("content_prior", "blind_pool", "ctr")).above()
    yield found.about(0.035, 0.085)


@claim("and creator_prior less")
def _(runs):
    yield runs.gap("creator_prior", "content_prior", "ctr").about(high=0)
    yield runs.gain("creator_prior", "blind_pool", "ctr").about(0, 0.05)


@claim("Those two starve a quarter to a half of new items")
def _(runs):
    for prior in PRIORS:
        yield runs(prior, "starved_share").about(0.25, 0.5)


@claim("Under creator_prior a third to a half of new creators give up")
def _(runs):
    yield runs.gap("creator_prior", "blind_pool", "new_creator_survival").below()
    yield runs("creator_prior", "new_creator_survival").about(0.42, 0.7)


@claim("blind_pool and guarantee keep nearly all")
def _(runs):
    for policy in "blind_pool", "guarantee":
        yield runs(policy, "new_creator_survival").about(0.95)


@claim("content_prior then does worse than blind_pool")
def _(runs):
    blind = runs.varied({"content.quality_correlation": 0}, "blind_pool content_prior")
    yield blind.gap("content_prior", "blind_pool", "ctr").below()


claim = claims_of("tiered_pools")
KILLED, PROMOTED = "good_items_killed", "poor_items_promoted"


@claim("lower_bound kills over half of the good items, far more than raw_ctr does")
def _(runs):
    yield runs("lower_bound", KILLED).about(0.5)
    yield runs.gap("lower_bound", "raw_ctr", KILLED).above(0.2)


@claim("smoothed is a little stricter than raw_ctr")
def _(runs):
    yield (spent := runs.gain("smoothed", "raw_ctr", "pool_share")).below()
    yield spent.about(-0.2)
    yield runs.gap("smoothed", "raw_ctr", KILLED).about(0, 0.1)


@claim("when it is unsure, and makes fewer mistakes of both kinds than raw_ctr")
def _(runs):
    for mistake in KILLED, PROMOTED:
        yield runs.gap("three_way", "raw_ctr", mistake).below()


@claim("Yet lower_bound wins on clicks here, since its pool takes the fewest impressions")
def _(runs):
    for other in "raw_ctr", "smoothed", "three_way":
        yield runs.gap("lower_bound", other, "clicks").above()
        yield runs.gap("lower_bound", other, "pool_share").below()


@claim("to 0.1, and its pool backlog grows")
def _(runs):
    cut = runs.varied({"policies.three_way.pool.share": 0.1}, "three_way")
    yield (cut("three_way", "pool_backlog") - runs("three_way", "pool_backlog")).above()


claim = claims_of("how_much_to_explore")


@claim("The pool gains only a few per cent in clicks")
def _(runs):
    yield (gain := runs.gain("pool", "greedy", "clicks")).above()
    yield gain.about(0.01, 0.06)


@claim("greedy must try new ones anyway, and few starve")
def _(runs):
    yield runs("greedy", "starved_share").below(0.3)


@claim("to 0.3, and most or all of the gain is gone")
def _(runs):
    usual = runs.gain("pool", "greedy", "clicks")
    gain = runs.varied({"policies.pool.pool.share": 0.3}).gain("pool", "greedy", "clicks")
    yield (gain - usual).below()
    yield gain.over_mean(usual).about(high=0.5)


@claim("to films, where greedy never tries a new one")
def _(runs):
    yield runs.bundle("feed_type", "films")("greedy", "starved_share").above(0.98)


@claim("on average the pool gains about a tenth")
def _(runs):
    yield (gain := runs.bundle("feed_type", "films").gain("pool", "greedy", "clicks")).above()
    yield gain.about(0.065, 0.15)
