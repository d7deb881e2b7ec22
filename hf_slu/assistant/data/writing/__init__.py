"""The writers, which put utterances in a form that the readers take back."""
