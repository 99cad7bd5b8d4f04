"""The runs that a recipe `needs` before its own: their settings."""

from perceptlab.config.parsing import parse_settings
from perceptlab.config.recipes import merge
from perceptlab.config.settings import Settings
from perceptlab.training.sources import recipe_config

INHERITED = (
    *("seed_everything", "speed", "compile", "split_version"),
    *("save_every", "upload_media", "project", "tags"),
)
INHERITED_BY_TRAINER = (
    *("accelerator", "strategy", "devices", "num_nodes", "precision", "sync_batchnorm"),
    *("fast_dev_run", "logger", "enable_progress_bar"),
    *("deterministic", "benchmark", "detect_anomaly"),
)


def stage_settings(main: Settings, recipe: str, name: str) -> Settings:
    """A stage's recipe, on the main run's data and hardware, but with its own batch size."""
    data = {key: value for key, value in main.data.init_args.items() if key != "batch_size"}
    overlay = {
        **{option: getattr(main, option) for option in INHERITED},
        "name": name,
        "data": data,
        "trainer": {option: main.trainer[option] for option in INHERITED_BY_TRAINER},
    }
    return parse_settings(merge(recipe_config(recipe, trust=False), overlay), [])
