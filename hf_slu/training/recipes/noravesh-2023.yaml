# Noravesh (2023), "Semantic Tagging with LSTM-CRF", experiment 6.
model_type: lstm-crf
embedding_size: 100
hidden_size: 50
bidirectional: false
num_train_epochs: 20
lr_scheduler_type: constant
lr_decay_epochs: 10
lr_decay_factor: 0.1

# The paper's table of settings is not available, so these are ours.
lowercase: false
rare_word_dropout: 0.5
optim: adam
learning_rate: 0.01
max_grad_norm: 0
per_device_train_batch_size: 32
