"""The lessons with a growth loop: the death spiral, and the point of no return."""

from functools import partial

from claims import plain_spiral
from claims.evidence import LOOP_CUT, claims_of
from claims.plain_spiral import CREATORS, HEALTHY, USERS, mends_most_ctr, starves_at_once

RESCUE, EARLY, LATE = "tiered_pools", "early_rescue", "late_rescue"


def kept(runs, policy):
    """The policy's users in the last week, as a share of the healthy feed's."""
    return runs(policy, USERS, runs.last(7)).over_mean(runs(HEALTHY, USERS, runs.last(7)))


claim = claims_of("death_spiral")


story = partial(plain_spiral.story, rescue=RESCUE)


@claim("New items starve at once")
def _(runs):
    yield from starves_at_once(story(runs))


@claim("Then CTR falls, creators quit, and users leave")
def _(runs):
    runs, week = story(runs), runs.before_switch(7)
    for metric in "ctr", CREATORS, USERS:
        yield runs.gain("greedy", HEALTHY, metric, week).below(-0.1)
    yield kept(runs, "greedy").about(high=0.6)


@claim("After three weeks CTR looks steady, yet users go on falling")
def _(runs):
    runs, early, late = story(runs), (21, 41), runs.last(21)
    yield (runs("greedy", "ctr", late) / runs("greedy", "ctr", early)).about(0.93, 1.07)
    yield (users := runs("greedy", USERS, late) / runs("greedy", USERS, early)).below(1)
    yield users.about(high=0.9)


@claim("A rescue by tiered_pools mends most of the CTR")
def _(runs):
    yield from mends_most_ctr(story(runs), RESCUE)


@claim("Creators and users turn and rise, but stay well below always_explored")
def _(runs):
    runs, last = story(runs), runs.last(7)
    lowest = runs.scenario.switch_day, runs.scenario.switch_day + 13
    for metric in CREATORS, USERS:
        yield (runs(RESCUE, metric, last) - runs(RESCUE, metric, lowest)).above()
        yield runs.gain(RESCUE, HEALTHY, metric, last).below(-0.1)


@claim("CTR falls as before, but greedy loses far fewer users")
def _(runs):
    runs, cut = story(runs), story(runs, LOOP_CUT)
    yield cut.gain("greedy", HEALTHY, "ctr", runs.last(21)).below(-0.1)
    closed, opened = (each.gain("greedy", HEALTHY, USERS, runs.last(7)) for each in (runs, cut))
    yield (opened - closed).above()
    yield opened.over_mean(closed).about(high=0.5)


claim = claims_of("point_of_no_return")


@claim("early_rescue wins back most of its users")
def _(runs):
    yield kept(runs, EARLY).about(0.6)


@claim("late_rescue does the same thing, but ends with under a third of always_explored's users")
def _(runs):
    yield kept(runs, LATE).about(high=0.3)


@claim("Its CTR stays too low for word of mouth to refill it")
def _(runs):
    day = runs.scenario.start_day(LATE)
    yield runs.gain(LATE, HEALTHY, "ctr", runs.last(28)).below()
    yield (runs(LATE, USERS, runs.last(7)) / runs(LATE, USERS, (day - 7, day - 1))).about(high=1)


@claim("Now both rescues end nearly level with always_explored")
def _(runs):
    for policy in EARLY, LATE:
        yield kept(runs.varied(LOOP_CUT), policy).about(0.8)
