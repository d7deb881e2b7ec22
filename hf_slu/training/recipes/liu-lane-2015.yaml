# Liu and Lane (2015), "Recurrent Neural Network Structured Output Prediction for Spoken Language Understanding".
# The paper decodes without BIO constraints: add `--constrain_transitions false` for that.
default_for: label-feedback-rnn
model_type: label-feedback-rnn
feedback: label
context_window: 4
dropout: 0.2
l2_penalty: 1.0e-7
max_grad_value: 5
max_grad_norm: 0
num_beams: 8
true_label_probability: 0.8

# The paper gives none of these.
lowercase: true
normalize_digits: true
embedding_size: 100
hidden_size: 200
label_embedding_size: 50
rare_word_dropout: 0.5
optim: adam
learning_rate: 0.01
lr_scheduler_type: linear
per_device_train_batch_size: 32
num_train_epochs: 20
