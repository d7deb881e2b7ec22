"""Writing utterances in a form that the readers take back."""
