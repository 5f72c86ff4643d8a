"""What a worker runs for a sweep or a tuning. Every worker loads this, so it imports little."""

from dataclasses import replace

from feedsim.files import scratch, whole_file
from feedsim.metrics.recorder import Record
from feedsim.runner.task import Run, Task
from feedsim.studies.tasks import run_policies


def run_briefly(task: Task) -> dict[str, Run]:
    """Run the task's policies, and keep only each one's summary, daily clicks and log files."""
    if not (folder := task.log_folder):
        return {name: _brief(run) for name, run in run_policies(task).items()}
    from feedsim.results.tables import item_table, joined_log, save_table

    runs = {}
    with scratch(folder) as parts:
        for name, run in run_policies(replace(task, log_folder=parts)).items():
            # `evaluate` needs the items beside the log, to know what could have been shown.
            files = {
                f"{task.key(name)}.parquet": joined_log(parts, {name: [run]}, [task.seed]),
                f"{task.key(name)}.items.parquet": item_table([Record.of(run)]).lazy(),
            }
            for file, table in files.items():
                with whole_file(folder / file) as draft:
                    save_table(table, draft)
            runs[name] = _brief(run) | {"log": {"files": list(files)}}
    return runs


def _brief(run: Run) -> Run:
    return {"summary": run["summary"], "daily_clicks": [day["clicks"] for day in run["daily"]]}
