"""The Hugging Face plugin: the three models, their tokenizer, Trainer, corpora, metrics and pipelines."""
