import json
from pathlib import Path

import numpy as np
import polars as pl
from guides import blocks, write_files


def test_it_prepares_and_runs_a_table_shaped_like_kuairecs(cli):
    rng, data = np.random.default_rng(0), Path("KuaiRec/data")
    data.mkdir(parents=True)
    user, video = np.nonzero(rng.random((40, 400)) < 0.99)
    ratio = rng.exponential(0.7, len(user))
    columns = {"user_id": user, "video_id": video, "date": 20200705, "watch_ratio": ratio}
    pl.DataFrame(columns).write_csv(data / "small_matrix.csv")
    tags = [f"[{number % 7}, 30]" if number % 2 else f"[{number % 7}]" for number in range(500)]
    pl.DataFrame({"video_id": range(500), "feat": tags}).write_csv(data / "item_categories.csv")

    (preparation,) = blocks("matrix.md", "python")
    exec(preparation, {})
    write_files("matrix.md")
    facts = json.loads(cli("run real.toml --seeds 1 --jobs 1 --no-plots --json").out)["matrix"]
    assert (facts["users"], facts["items"], facts["topics"]) == (40, 400, 7)
    assert round(facts["mean_ctr"] * 40 * 400) == (ratio > 2).sum()
