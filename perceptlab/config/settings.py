"""All settings of a run, resolved and of plain types."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from perceptlab.config.recipes import Config

# An evaluation has its own of these, or none.
HOW_TRAINED = ("trainer", "optimizer", "lr_scheduler", "speed", "compile", "init_from")


@dataclass
class Component:
    """A class and the arguments to build it with."""

    class_path: str
    init_args: dict[str, Any]


@dataclass(kw_only=True)
class Options:
    """The run.

    Args:
        seed_everything: The seed of the first weights, the order of the data and all noise.
        speed: `plain` is float32 eager PyTorch without caches.
        compile: Train through torch.compile, on a GPU with CUDA graphs.
        monitor: The validation metric that chooses best.ckpt. Without one, the latest is best.
        mode: Whether its lowest or its highest value is best.
        init_from: A run or checkpoint whose weights a new run starts from.
        probe: A StyleGAN, whose controlled faces probe a face model at each validation.
        save_every: Seconds between saves of last.ckpt. By default, 50 times what a save takes.
        upload_media: Whether pictures made from the data go to W&B. By default they do only for
            generated data, and for downloaded public sets without people.
        upload_checkpoint: Whether best.ckpt goes to W&B as an artifact when training ends.
        split_version: The rules that divide the files into splits. Runs of 0.2.0 keep version 1.
        project: The W&B project. By default $WANDB_PROJECT, or perceptlab.
        name: The run's name in W&B. By default its folder's.
        group: Its W&B group. By default the recipe.
        tags: Its W&B tags, separated by commas.
    """

    seed_everything: int = 0
    speed: Literal["auto", "plain"] = "auto"
    compile: bool = False
    monitor: str | None = None
    mode: Literal["min", "max"] = "min"
    init_from: str | None = None
    probe: str | None = None
    save_every: float | None = None
    upload_media: bool | None = None
    upload_checkpoint: bool = False
    split_version: Literal[1, 2] = 2
    project: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] | str = field(default_factory=list)


@dataclass(kw_only=True)
class Settings(Options):
    """The options, with the recipe's name and the parts that it is made of.

    Attributes:
        needs: Options of the model that take a finished run, and the recipe that trains each.
        optimizer: A `class_path` with its `init_args`, in place of the task's own.
        lr_scheduler: The same, in place of its schedule.
    """

    recipe: str
    needs: dict[str, str]
    model: Component
    data: Component
    callbacks: dict[str, Component]
    trainer: dict[str, Any]
    optimizer: Config | None = None
    lr_scheduler: Config | None = None

    def as_config(self) -> Config:
        """The settings in the layout of a recipe."""
        return {"recipe": self.recipe, **asdict(self)}
