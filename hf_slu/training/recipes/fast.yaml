# The default: a BiLSTM-CRF with character features. It needs no download, and trains on a laptop's CPU.
default_for: lstm-crf
model_type: lstm-crf
lowercase: true
normalize_digits: true
embedding_size: 100
character_size: 64
hidden_size: 128
bidirectional: true
dropout: 0.3
word_dropout: 0.05
rare_word_dropout: 1.0
label_smoothing_factor: 0.05
intent_loss_weight: 2.0
slot_swap_probability: 0.3
optim: adam
learning_rate: 0.009
weight_decay: 0.05
warmup_steps: 0.05
lr_scheduler_type: linear
max_grad_norm: 1.0
per_device_train_batch_size: 32
num_train_epochs: 20
min_steps: 3500
kernel_share: 0.3

small_data:
  validation_fraction: 0
  kernel_share: 1.0
  word_shapes: true
  intent_prior: true
  word_prior: 2.0
  slot_swap_probability: 0.5
  miss_margin: 3.0
  assumed_slot_temperature: 1.5

with_commands:
  made_up_rows: 600
  kernel_share: 0.4
  dropout: 0.2

large_log:
  num_train_epochs: 8
  min_steps: 1550
  assumed_slot_temperature: 1.0  # fewer epochs leave the network less sure of itself
