"""The stages of training that come before and after the network's."""
