"""Face embedders as users name them: public weights, a file of them, or a verifier run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch import Tensor

from perceptlab.config.classes import check_stored
from perceptlab.config.parsing import parse_settings
from perceptlab.errors import UserError
from perceptlab.media.pixels import from_pixels
from perceptlab.networks.backbones import face_backbone, with_mirror
from perceptlab.networks.frozen import Frozen
from perceptlab.networks.weights import find_weights
from perceptlab.runs.borrowing import is_run
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.loading import saved_model
from perceptlab.storage import file_hash


class FaceEmbedder:
    """A frozen network from aligned faces, uint8 [B, H, W, 3], to their embeddings.

    Args:
        name: The weights, or the run.
        mirror: Average each face with its mirror image. A run does as it was trained to.

    Attributes:
        key: A hash of its weights, for caches.
    """

    def __init__(self, name: str, mirror: bool = True) -> None:
        self._embed: Callable[[Tensor], Tensor]
        if is_run(name):
            checkpoint = Checkpoint.read(Path(name).expanduser())
            config = {part: checkpoint.record.settings[part] for part in ("model", "data")}
            check_stored(config, checkpoint.path)
            model = saved_model(parse_settings(config, []), checkpoint)
            if not getattr(model, "embeds_faces", False):
                raise UserError(f"{name} is not a face verifier.")
            path, self._embed = checkpoint.path, Frozen(model)
        else:
            path = find_weights(name)
            network = Frozen(face_backbone(path))
            self._embed = partial(with_mirror, network) if mirror else network
        self.key = file_hash(path)

    def __call__(self, pixels: Tensor) -> Tensor:
        return self._embed(from_pixels(pixels))
