"""Checks every claim of every bundled lesson, from any first seed. A failure exits with 1."""

import argparse
import sys

from claims import CLAIMS, Runs

import feedsim


def check(name: str, seed: int, jobs: int | None) -> list[bool]:
    runs, verdicts = Runs(name, {"seed": seed}, jobs=jobs), []
    print(f"{name}, on seeds {seed} to {runs.scenario.seed_list[-1]}")
    for claim in CLAIMS[name]:
        checks = list(claim.checks(runs))
        verdicts.append(all(each.held for each in checks))
        print(f'  {"held  " if verdicts[-1] else "FAILED"} "{claim.quote}"')
        for each in checks:
            print(f"       {' ' if each.held else '!'} {each.text}", flush=True)
    return verdicts


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    parser.add_argument("--seed", type=int, default=0, metavar="FIRST")
    parser.add_argument("--jobs", type=int, help="default: every core")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.scenarios if name not in CLAIMS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(sorted(CLAIMS))}")
    names = options.scenarios or sorted(CLAIMS)
    try:
        verdicts = [held for name in names for held in check(name, options.seed, options.jobs)]
    except feedsim.FeedsimError as error:
        parser.exit(2, f"{error}\n")
    print(f"{sum(verdicts)} of {len(verdicts)} claims held.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
