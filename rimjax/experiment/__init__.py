"""Experiments described by a TOML file: see docs/experiments.md."""

from rimjax.experiment.loading import load_config, parse_config
from rimjax.experiment.runner import Outcome, run
from rimjax.experiment.schema import Config

__all__ = ["Config", "Outcome", "load_config", "parse_config", "run"]
