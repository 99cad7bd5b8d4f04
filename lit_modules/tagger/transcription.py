"""Turning stretches of speech into words with Whisper, beside the tagging."""

import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lit_modules.tagger.voice import RATE
from perceptlab.errors import UserError

# Whisper invents words for sounds that only resemble speech, but it is unsure of them, or loops.
LEAST_LOG_PROBABILITY, MOST_COMPRESSION = -1.0, 2.4
MOST_TOKENS_A_SECOND = 12


class Whisper:
    """A Whisper model, loaded when the first speech comes.

    Args:
        name: A size such as `base`, `whisper-base`, a repository of the Hugging Face hub, or a
            folder.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        local = Path(name).expanduser()
        sized = name if "/" in name else f"openai/whisper-{name.removeprefix('whisper-')}"
        self._name, self._device = str(local) if local.is_dir() else sized, device

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray) -> str:
        """The words in up to 30 s at 16 kHz, or nothing if there are none to be sure of."""
        processor, model = self._loaded
        heard = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        result = model.generate(
            heard.to(self._device, model.dtype),
            max_new_tokens=20 + int(MOST_TOKENS_A_SECOND * len(samples) / RATE),
            return_dict_in_generate=True,
            output_scores=True,
        )
        text = processor.decode(result.sequences[0], skip_special_tokens=True).strip()
        sureness = torch.cat(result.scores).float().log_softmax(1).amax(1).mean()
        loops = len(text.encode()) > MOST_COMPRESSION * len(zlib.compress(text.encode()))
        return "" if loops or sureness < LEAST_LOG_PROBABILITY else text

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import transformers

        had_bars = transformers.logging.is_progress_bar_enabled()
        transformers.logging.disable_progress_bar()
        try:
            processor = transformers.WhisperProcessor.from_pretrained(self._name)
            model: Any = transformers.WhisperForConditionalGeneration.from_pretrained(
                self._name, use_safetensors=True, dtype=torch.float32
            )
        except Exception as error:
            raise UserError(
                f"Cannot load the Whisper model {self._name} ({type(error).__name__}). "
                f"Name another with --asr, or pass --asr none."
            ) from error
        finally:
            if had_bars:
                transformers.logging.enable_progress_bar()
        return processor, model.to(self._device)
