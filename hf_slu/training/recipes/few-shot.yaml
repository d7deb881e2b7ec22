# For a few hundred sentences: a sentence encoder under the LSTM-CRF. The default one reads English alone; for other
# languages, use `--encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`.
model_type: bert-lstm-crf
encoder: sentence-transformers/all-mpnet-base-v2
freeze_encoder: true
intent_tuning_epochs: 4
projection_size: 192
word_shapes: true
hidden_size: 128
bidirectional: true
dropout: 0.3
label_smoothing_factor: 0.05
kernel_share: 0.3
intent_prior: true
slot_swap_probability: 0.7
miss_margin: 1.0
swapped_words: 12000
optim: adam
learning_rate: 0.002
weight_decay: 0.05
warmup_steps: 0.05
lr_scheduler_type: linear
max_grad_norm: 1.0
per_device_train_batch_size: 16
num_train_epochs: 12
min_steps: 400
max_epochs: 150

small_data:
  validation_fraction: 0
  kernel_share: 1.0
  intent_loss_weight: 0.0
  save_strategy: "no"  # a checkpoint holds the encoder, and takes longer to write than an epoch takes to train

with_commands:
  made_up_rows: 600
  per_device_train_batch_size: 32  # augmented examples make each epoch longer
  max_epochs: 45
  min_steps: 200
  learning_rate: 0.004
  miss_margin: 2.0
