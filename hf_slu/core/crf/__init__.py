"""The CRF layer and the beam search, in torch."""
