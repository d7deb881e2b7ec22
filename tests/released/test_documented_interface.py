"""Each name, argument and flag that a release's manual showed is still there. A release adds what its manual adds."""

import inspect
from importlib import import_module
from operator import attrgetter

import pytest

import hf_slu
from hf_slu.cli.flags import Parser

# With the number of positional arguments and the keywords that the manuals passed. A method's count includes `self`.
CALLS = {
    "load": (1, "device threshold now"),
    "read_value": (2, "language now"),
    "train": (1, "dataset output_dir num_train_epochs"),
    "cross_validate": (1, "train_file"),
    "load_corpus": (1, ""),
    "evaluate_model": (2, ""),
    "TaggingMetric.compute": (1, "predictions references strict"),
    "IntentAccuracy.compute": (1, "predictions references"),
    "CRF": (1, "allowed_transitions allowed_start allowed_end backend"),
    "CRF.from_labels": (1, ""),
    "CRF.forward": (3, "mask allowed_labels"),
    "CRF.decode": (3, "allowed_labels"),
    "CRF.marginals": (3, ""),
    "CRF.top_k": (4, ""),
    "CRF.span_probabilities": (4, ""),
    "LstmCrfConfig": (0, "vocab_size id2label bidirectional"),
    "LabelFeedbackRnnConfig": (0, ""),
    "BertLstmCrfConfig": (0, ""),
    "LstmCrfForTokenClassification": (1, ""),
    "LstmCrfForTokenClassification.push_to_hub": (2, ""),
    "LabelFeedbackRnnForTokenClassification": (1, ""),
    "LabelFeedbackRnnForTokenClassification.generate": (1, "input_ids num_return_sequences"),
    "BertLstmCrfForTokenClassification.from_encoder": (1, ""),
    "SluTokenizer.from_words": (2, ""),
    "SluTokenizer.from_encoder": (3, ""),
    "SluTokenizer.extended": (3, ""),
    "SluCollator": (3, ""),
    "SluTrainingArguments": (1, "learning_rate"),
    "SluTrainer": (5, "processing_class"),
    "SluTrainer.train": (1, ""),
    "SluTrainer.predict": (2, ""),
    "SluTrainer.save_model": (1, ""),
    "SluTrainer.push_to_hub": (1, ""),
}
READING = """data_dir dataset_config format encoding tokens_column tags_column text_column intent_column language
    offsets skip_invalid intent_titles schema"""
TAGGING = "threshold schema now language num_beams batch_size"
FLAGS = {
    "train": f"""{READING} recipe output_dir dataset train_file test_file off_topic_file validation_fraction tools now
        use_intents model_type model_name_or_path word_vectors commands constrain_transitions character_size
        freeze_embeddings word_shapes kernel_share intent_prior hint_dropout word_dropout word_prior rare_word_dropout
        feedback use_crf num_beams label_lm_weight encoder freeze_encoder true_label_probability sampling_schedule
        own_label max_grad_value l2_penalty encoder_learning_rate lr_decay_epochs lr_decay_factor slot_swap_probability
        swapped_words made_up_rows intent_tuning_epochs miss_margin min_steps assumed_slot_temperature
        overwrite_output_dir card_examples resume_from_checkpoint""",
    "cross_validate": "cross_validate train_file json report",
    "evaluate": f"{READING} {TAGGING} dataset test_file off_topic_file split compare fail_if_worse strict json report",
    "tag": f"{TAGGING} input_file audio encoding json n_best",
    "suggest": "input_file count encoding skip_invalid json schema now",
    "export": "output_dir quantize trim_vocabulary check_file encoding",
    "serve": f"{TAGGING} host port token when_unsure",
    "inspect": f"{READING} json tools now",
    "convert": f"{READING} to output_file",
    "push": "hub_private_repo",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_documented_name_takes_the_documented_arguments(name):
    num_positional, keywords = CALLS[name]
    inspect.signature(attrgetter(name)(hf_slu)).bind(*[None] * num_positional, **dict.fromkeys(keywords.split()))


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_the_documented_flags(command):
    parser = Parser()
    import_module(f"hf_slu.cli.{command}").add_flags(parser)
    shown = set(parser.format_help().replace(",", " ").split())
    assert {f"--{flag}" for flag in FLAGS[command].split()} - shown == set()
