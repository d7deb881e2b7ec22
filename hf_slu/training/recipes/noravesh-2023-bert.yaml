# Noravesh (2023), experiment 7: BERT's 768-wide vectors into the LSTM-CRF, with SGD and small batches.
model_type: bert-lstm-crf
freeze_encoder: true
bidirectional: false
optim: sgd
num_train_epochs: 20
lr_scheduler_type: constant
lr_decay_epochs: 10
lr_decay_factor: 0.1

# The paper's table of settings is not available, so these are ours.
encoder: google-bert/bert-base-cased
hidden_size: 50
learning_rate: 0.5
max_grad_norm: 0
per_device_train_batch_size: 8
