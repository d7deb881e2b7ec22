"""Importing this registers the models with the Auto classes, and the two pipelines."""

from transformers import AutoModelForTokenClassification
from transformers.pipelines import PIPELINE_REGISTRY

import hf_slu.core.models.registry  # noqa: F401
from hf_slu.core.pipeline import TASKS, SluPipeline

for task in TASKS:
    PIPELINE_REGISTRY.register_pipeline(task, SluPipeline, AutoModelForTokenClassification, type="text")
# With this, `pipeline.save_pretrained` would name the task in the config, and loading would ask for trust.
del SluPipeline._registered_impl
