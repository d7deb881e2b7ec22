# `few-shot` on an encoder a fifth of the size, for an export of about 30 MB. It reads English alone.
recipe: few-shot
encoder: sentence-transformers/all-MiniLM-L6-v2
intent_tuning_temperature: 0.1
swapped_words: 40000  # the encoder is cheap, and knows less of the values
learning_rate: 0.003

with_commands:
  swapped_words: 56000  # a frozen encoder sees only a fixed set of augmented examples, which must cover every frame
  dropout: 0.2

large_log:
  intent_tuning_epochs: 3
  num_train_epochs: 4
  min_steps: 600
  assumed_slot_temperature: 0.85  # fewer epochs leave the network less sure of itself
