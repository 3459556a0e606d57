"""Prepares the fork server for attempts that run a user's functions, each in a new process."""

import os

from tasktracker.tasks import environment, preload
from tasktracker.tasks.python import stage, typed_text

__all__ = ["preload", "stage", "typed_text"]

os.environ.update(environment.get_default_variables()[0])
