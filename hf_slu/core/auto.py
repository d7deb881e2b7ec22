"""Importing this registers the models with the Auto classes, and the two pipelines."""

from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hf_slu.core.models.models import MODEL_CLASSES
from hf_slu.core.pipeline import SluPipeline
from hf_slu.core.tokenization import SluTokenizer

for model_type, model in MODEL_CLASSES.items():
    AutoConfig.register(model_type, model.config_class, exist_ok=True)
    AutoModelForTokenClassification.register(model.config_class, model, exist_ok=True)
    AutoTokenizer.register(model.config_class, SluTokenizer, exist_ok=True)
for task in ("slot-filling", "semantic-tagging"):
    PIPELINE_REGISTRY.register_pipeline(task, SluPipeline, AutoModelForTokenClassification, type="text")
# With this, `pipeline.save_pretrained` would name the task in the config, and loading would ask for trust.
del SluPipeline._registered_impl
