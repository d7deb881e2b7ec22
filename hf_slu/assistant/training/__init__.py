"""The stages of training that come before and after the network's. `callbacks.py` gives them to `SluTrainer`."""
