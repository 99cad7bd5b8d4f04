"""Reading the settings that earlier releases stored, as those of today's format."""

from functools import cache
from pathlib import Path

from perceptlab.config.recipes import Config, flatten, read_yaml
from perceptlab.config.settings import HOW_TRAINED
from perceptlab.errors import UserError

FORMAT = 2


def migrated(settings: Config, version: object, source: Path) -> Config:
    """The settings of a checkpoint or a `config.yaml` of some format version."""
    if version not in range(1, FORMAT + 1):
        raise UserError(f"{source} has format {version}: upgrade perceptlab.")
    return _from_format_1(settings, source) if version == 1 else settings


def _from_format_1(settings: Config, source: Path) -> Config:
    """It has the first split rules. It records no metrics, nor how a scored model was trained."""
    about = settings.get("run", {})
    about["metrics"] = _format_1_metrics()
    if isinstance(scored := about.get("scored"), dict):
        home = source.resolve().parent.parent.parent / "config.yaml"  # of RUN/evaluations/NAME
        run = read_yaml(home) if home.is_file() else {}
        if flatten(run).get("run.id") == scored.get("id"):
            scored["training"] = {key: run.get(key) for key in HOW_TRAINED}
            if about.get("on"):
                scored["training"]["training_data"] = flatten(run).get("data.root")
            if str(scored.get("checkpoint")).endswith("last.ckpt"):
                scored["training"]["checkpoint"] = "last"
        else:
            scored["training"] = {"checkpoint": f"step {scored.get('step')}"}
    return settings | {"split_version": 1}


@cache
def _format_1_metrics() -> Config:
    return read_yaml(Path(__file__).with_name("format_1_metrics.yaml"))
