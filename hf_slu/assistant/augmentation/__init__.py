"""What each training step sees: the user's rows, variations of them, and their tensors."""
