# A fine-tuned encoder under the LSTM-CRF. The default one reads a hundred languages; for English on a CPU, try
# `--encoder distilbert/distilbert-base-uncased`. Character features give an uncased encoder its capitals back.
default_for: bert-lstm-crf
model_type: bert-lstm-crf
encoder: FacebookAI/xlm-roberta-base
freeze_embeddings: true
character_size: 64
hidden_size: 128
bidirectional: true
dropout: 0.2
label_smoothing_factor: 0.05
intent_loss_weight: 2.0
slot_swap_probability: 0.2
optim: adam
learning_rate: 0.005
encoder_learning_rate: 0.00008
warmup_steps: 0.1
lr_scheduler_type: linear
max_grad_norm: 1.0
per_device_train_batch_size: 32
num_train_epochs: 5
min_steps: 1100
max_epochs: 30

small_data:
  validation_fraction: 0
