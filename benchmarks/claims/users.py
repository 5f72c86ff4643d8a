"""The lessons about new users, their tastes, and a system that has none yet."""

from claims.evidence import claims_of

USERS, RETENTION = "daily_active_users", "next_day_retention"

claim = claims_of("new_users")


@claim("add_picks helps most: next-day retention rises by 3 to 7 points over add_profiles")
def _(runs):
    picks = runs.gap("add_picks", "add_profiles", RETENTION)
    yield picks.above()
    yield picks.about(0.03, 0.07)
    yield (picks - runs.gap("add_profiles", "no_ladder", RETENTION)).above()


@claim("at the cost of 5% of sign-ups")
def _(runs):
    yield (lost := runs.gain("add_picks", "add_profiles", "signups")).below()
    yield lost.about(-0.06, -0.04)


@claim("add_profiles gains up to about 3 points over no_ladder")
def _(runs):
    yield runs.gap("add_profiles", "no_ladder", RETENTION).about(0, 0.035)


@claim("but only 1 on average")
def _(runs):
    yield (gap := runs.gap("add_profiles", "no_ladder", RETENTION)).above()
    yield gap.about(0.004, 0.019)


@claim("add_thompson and add_shorter each move it by under a point")
def _(runs):
    yield runs.gap("add_thompson", "add_picks", RETENTION).within(0.01)
    yield runs.gap("add_shorter", "add_thompson", RETENTION).within(0.01)


@claim("add_shorter raises the finish rate but cuts watch time")
def _(runs):
    yield runs.gap("add_shorter", "add_thompson", "newcomer_finish_rate").above()
    yield runs.gap("add_shorter", "add_thompson", "newcomer_watch_minutes_per_user").below()


@claim("has fewer daily active users than add_profiles, yet retention still looks better")
def _(runs):
    costly = runs.varied({"onboarding.dropout": 0.3}, "add_profiles add_picks")
    yield costly.gap("add_picks", "add_profiles", USERS).below()
    yield costly.gap("add_picks", "add_profiles", RETENTION).above()


claim = claims_of("new_users_handover")


def commerce(runs):
    return runs.bundle("feed_type", "commerce")


@claim("after_12_items is best, and beats never by about 14%")
def _(runs):
    for later in "after_30_items", "after_90_items", "never":
        yield runs.gap("after_12_items", later, "ctr").above()
    yield runs.gain("after_12_items", "never", "ctr").about(0.11, 0.17)


@claim("The same hand-over loses about as much")
def _(runs):
    yield (early := commerce(runs).gain("after_12_items", "never", "ctr")).below()
    yield early.about(-0.19, -0.09)


@claim("even after_90_items gains under 1%, if anything")
def _(runs):
    yield commerce(runs).gain("after_90_items", "never", "ctr").below(0.01)


claim = claims_of("filter_bubble")


@claim("personal leads on CTR for its first days")
def _(runs):
    yield runs.gap("personal", "diversity_from_day_0", "ctr", (0, 2)).above()


@claim("Then each feed shrinks to about two topics (1 bit), CTR falls and users leave")
def _(runs):
    late = runs.before_switch(7)
    yield runs("personal", "topic_entropy", late).about(0.8, 1.3)  # Two equal topics are 1 bit.
    for metric in "topic_entropy", "ctr":
        yield (runs("personal", metric, late) - runs("personal", metric, (0, 6))).below()
    yield (runs("personal", USERS, runs.last(7)) - runs("personal", USERS, (0, 6))).below()


@claim("diversity restores variety at once, and CTR within three weeks")
def _(runs):
    day = runs.scenario.switch_day
    yield runs.gap("diversity", "diversity_from_day_0", "topic_entropy", (day, day + 2)).above()
    yield runs.gap("diversity", "personal", "ctr").above()
    yield runs.gain("diversity", "diversity_from_day_0", "ctr", (day + 14, day + 20)).within(0.05)


@claim("It stems the loss of users, but does not catch up with diversity_from_day_0")
def _(runs):
    yield runs.gap("diversity", "personal", USERS, runs.last(7)).above()
    yield runs.gap("diversity", "diversity_from_day_0", USERS, runs.last(7)).below()


@claim("less_personal wins back over a third as many users")
def _(runs):
    yield (less := runs.gap("less_personal", "personal", USERS)).above()
    yield less.over_mean(runs.gap("diversity", "personal", USERS)).about(1 / 3)


@claim("random_slots changes daily users by under 2%")
def _(runs):
    yield runs.gain("random_slots", "personal", USERS).within(0.02)


@claim("The feed gets narrower still, but now diversity only costs CTR")
def _(runs):
    tireless = runs.varied({"fatigue.strength": 0}, "personal diversity")
    yield (tireless("personal", "topic_entropy") - runs("personal", "topic_entropy")).below()
    yield tireless.gap("diversity", "personal", "ctr").below()
    yield tireless.gain("diversity", "personal", USERS).within(0.02)


claim = claims_of("whole_new_system")
WEEK_2, WEEK_4 = (7, 13), (21, 27)


@claim("greedy gets more clicks and users than most_clicked")
def _(runs):
    for metric in "clicks", USERS:
        yield runs.gap("greedy", "most_clicked", metric).above()


@claim("pays for its search with early users: it has fewer than greedy in the second week")
def _(runs):
    yield runs.gap("thompson", "greedy", USERS, WEEK_2).below()


@claim("By the fourth it has the higher CTR, and has made up most or all of that gap")
def _(runs):
    yield runs.gap("thompson", "greedy", "ctr", WEEK_4).above()
    early, late = (runs.gap("thompson", "greedy", USERS, week) for week in (WEEK_2, WEEK_4))
    yield (late - early).above()
    yield late.about(float(early.values.mean()) / 2)


@claim("thompson_content is ahead by the second week, and gets the most clicks and users")
def _(runs):
    yield runs.gap("thompson_content", "greedy", USERS, WEEK_2).above()
    for other in "greedy", "thompson":
        for metric in "clicks", USERS:
            yield runs.gap("thompson_content", other, metric).above()


@claim("thompson_flat keeps the fewest users")
def _(runs):
    for other in runs.scenario.policies:
        if other != "thompson_flat":
            yield runs.gap("thompson_flat", other, USERS).below()


@claim("thompson then has more users than greedy over the four weeks")
def _(runs):
    busy = runs.varied({"users.signups_per_day": 200}, "greedy thompson")
    yield busy.gap("thompson", "greedy", USERS).above()
