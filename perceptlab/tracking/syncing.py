"""Uploading `.wandb` logs with `wandb sync`, and finding out whether everything arrived.

`wandb sync` exits with 0 whatever happens, retries for days, and marks a log as synced even if its
curves or files were refused. Some of these failures show only in its output, and others only in its
debug log.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from perceptlab.console import say
from perceptlab.tracking.account import signed_in
from perceptlab.tracking.wandb_logs import has_ended, point_at_own_files

AT_ONCE = 4  # runs
RETRIES = 4  # of each request, which take about half a minute together
PATIENCE = 60  # seconds for an answer
SLOWEST_UPLOAD = 20_000  # bytes per second
CUT = re.compile("incomplete (record|transaction log)")  # what W&B says of a killed run's log


def sync(logs: Iterable[Path]) -> list[str]:
    """Upload the logs that are not synced yet, and name each run that failed, with the cause."""
    runs = defaultdict(list)  # a resumed run has several logs of one name
    for log in sorted(set(logs), key=lambda log: log.parent.name.removeprefix("offline-")):
        runs[log.name].append(log)
    with signed_in("upload runs") as api:
        account = {
            f"WANDB_{key.upper()}": api.settings[key] or "" for key in ("base_url", "entity")
        }
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(filter(None, pool.map(partial(_sync_run, account), runs.values())))


def _sync_run(account: dict[str, str], logs: list[Path]) -> str | None:
    """Upload a run's logs in order, up to one that fails."""
    unsynced = [log for log in logs if not _marker(log).exists()]
    for log in unsynced:
        try:
            _sync_log(log, account, is_last=log == logs[-1])
        except (OSError, ValueError) as error:
            return f"{log.parents[2]}: {str(error).splitlines()[0][:200]}"
    note = "" if _marker(logs[-1]).exists() else " as far as it got: it is running, or was killed"
    say(f"{'Synced' if unsynced else 'Already synced'} {logs[-1].parents[2]}{note}")
    return None


def _sync_log(log: Path, account: dict[str, str], is_last: bool) -> None:
    """Upload a log, and mark it as synced only if all of it arrived and it can grow no more."""
    point_at_own_files(log)
    is_complete = not is_last or has_ended(log)
    try:
        if log.stat().st_size and (cause := next(_failures(log, account), None)):
            raise OSError(cause)
    finally:
        _marker(log).unlink(missing_ok=True)
    if is_complete:
        _marker(log).touch()


def _failures(log: Path, account: dict[str, str]) -> Iterator[str]:
    """Upload a log, and give what went wrong, the most telling first."""
    file = str(log.absolute())
    command = [sys.executable, "-m", "wandb", "sync", "--yes", "--include-online", file]
    with tempfile.TemporaryDirectory() as scratch:
        env = {**_limits(log), **os.environ, **account}
        env.update(WANDB_DIR=scratch, WANDB_SILENT="false")
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
        debug = b"".join(path.read_bytes() for path in Path(scratch).rglob("debug-sync*.log"))
    errors = [row for row in map(json.loads, debug.splitlines()) if row["level"] == "ERROR"]
    causes = re.findall(r"^wandb: ERROR (.+)", done.stderr, re.MULTILINE)
    causes += [row["msg"] for row in errors if "status" not in row]
    if done.returncode or not (causes or _marker(log).exists()):
        causes += ["wandb sync did not finish"]
    if causes := [cause for cause in causes if not CUT.search(cause)]:
        # W&B recovers from some refusals, so that one alone is no failure.
        yield from (f"the server answered {row['status']}" for row in errors if "status" in row)
        yield from causes


def _limits(log: Path) -> dict[str, str]:
    """The settings that make W&B give up on a server that fails or keeps silent."""
    sizes = (path.stat().st_size for path in log.parents[1].rglob("*") if path.is_file())
    seconds = PATIENCE + max(sizes) // SLOWEST_UPLOAD
    timeouts = {"GRAPHQL": PATIENCE, "FILE_STREAM": seconds, "FILE_TRANSFER": seconds}
    return {
        f"WANDB_X_{kind}_{setting}": str(value)
        for kind, timeout in timeouts.items()
        for setting, value in {"RETRY_MAX": RETRIES, "TIMEOUT_SECONDS": timeout}.items()
    }


def _marker(log: Path) -> Path:
    return log.with_suffix(".wandb.synced")
