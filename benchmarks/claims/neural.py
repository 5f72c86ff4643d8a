"""The lessons that need the neural extra."""

from itertools import combinations

from claims.evidence import claims_of

claim = claims_of("two_towers")


@claim("id_only starves next to none")
def _(runs):
    yield runs("id_only", "starved_share").about(high=0.03)


@claim("sum gets a higher CTR by choosing")
def _(runs):
    yield runs.gap("sum", "id_only", "ctr").above()


@claim("the items that it passes over starve")
def _(runs):
    yield runs("sum", "starved_share").about(0.1)


@claim("sum_then_greedy, whose ranker never explores, starves about half")
def _(runs):
    yield runs.gap("sum_then_greedy", "sum", "starved_share").above()
    yield runs("sum_then_greedy", "starved_share").about(0.38, 0.62)


claim = claims_of("poso")
WATCHED = "newcomer_watch_minutes_per_user"


@claim("Not by that much")
def _(runs):
    yield runs.gain("poso", "plain", WATCHED).below(0.0775)


@claim("newcomers' watch time is the same to within about 5% on average")
def _(runs):
    yield runs.gain("poso", "plain", WATCHED).about(-0.05, 0.05)


claim = claims_of("poso_new_items")


@claim("the candidate stage explores, so under all three fewer than a tenth of new items starve")
def _(runs):
    for policy in runs.scenario.policies:
        yield runs(policy, "starved_share").below(0.1)


@claim("The three are within 5% of each other in watch time")
def _(runs):
    for policy, other in combinations(runs.scenario.policies, 2):
        yield runs.gain(policy, other, "watch_minutes_per_user").within(0.05)
