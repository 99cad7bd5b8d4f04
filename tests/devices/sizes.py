"""What these tests run: the demos or, with $FULL_SIZE_ON set, the real recipes on that device."""

import os
from pathlib import Path

import yaml

from perceptlab.config.recipes import find_recipe, load_recipe, merge, recipe_names
from perceptlab.speed import best_device

FULL_SIZE = "FULL_SIZE_ON" in os.environ
ON_GPU = os.environ.get("FULL_SIZE_ON") == "gpu"
ACCELERATOR = best_device().type if ON_GPU else "cpu"
HERE = ["--trainer.accelerator", ACCELERATOR, "--trainer.devices=1", "--trainer.logger=false"]

TASKS = [name.removesuffix("/demo") for name in recipe_names() if name.endswith("/demo")]
MAIN = [task if FULL_SIZE else f"{task}/demo" for task in TASKS]
RECIPES = MAIN + [name for name in recipe_names() if FULL_SIZE and name.endswith("/original")]

# Where a run stops, and where it ends. On a GPU each part is long enough to replay a CUDA graph.
STOP, END = (6, 12) if ON_GPU else (1, 2) if FULL_SIZE else (4, 7)
# In place of files that have no stand-in, wherever a recipe has the option.
WITHOUT_DOWNLOADS = {"generator": "random-1024", "identity": None, "asr": "none"}


def sized(name):
    """A demo as it is, or the file of a real recipe on its demo's data, with short stages."""
    if not FULL_SIZE:
        return name
    recipe, demo = (load_recipe(find_recipe(n)) for n in (name, f"{name.split('/')[0]}/demo"))
    options, data = demo["model"]["init_args"], demo["data"]["init_args"]
    overlay = {
        "base": name,
        "needs": {option: sized(stage) for option, stage in recipe.get("needs", {}).items()},
        "model": {key: value for key, value in WITHOUT_DOWNLOADS.items() if key in options},
        "data": {"seeds": "0-1"} if "seeds" in data else {"demo": True},
        "callbacks": dict.fromkeys({"fid"} & recipe["callbacks"].keys()),
        "probe": recipe.get("probe") and demo["probe"],
        "trainer": {"max_steps": STOP, "max_epochs": -1, "check_val_every_n_epoch": END},
    }
    if not ON_GPU:
        little = {
            "data": {"batch_size": 2, "eval_batch_size": 8},
            "probe": None,
            "trainer": {"limit_val_batches": 1, "limit_test_batches": 1, "num_sanity_val_steps": 0},
        }
        overlay = merge(overlay, little)
    path = Path(f"{name.replace('/', '-')}.yaml").absolute()
    path.write_text(yaml.safe_dump(overlay))
    return str(path)
