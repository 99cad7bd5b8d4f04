"""The user's W&B account and project."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import wandb
from wandb.sdk.lib.service.service_connection import WandbApiFailedError

from perceptlab.errors import UserError

STEP_AXIS = "trainer/global_step"


def project_name(given: str | None) -> str:
    """The W&B project."""
    return given or os.environ.get("WANDB_PROJECT", "perceptlab")


@contextmanager
def signed_in(purpose: str) -> Iterator["wandb.Api"]:
    """W&B's API, for work that cannot be done offline."""
    try:
        if not wandb.login(prompt=False, verify=False):
            raise UserError(f"To {purpose}, first do `wandb login`, or set WANDB_API_KEY.")
        yield wandb.Api(timeout=int(os.environ.get("WANDB_INIT_TIMEOUT", "20")))
    except (wandb.Error, WandbApiFailedError, ValueError, KeyError) as error:
        raise UserError(f"Could not {purpose}: {error}") from error
    finally:
        if not wandb.run:  # which would be the caller's own
            wandb.teardown()
