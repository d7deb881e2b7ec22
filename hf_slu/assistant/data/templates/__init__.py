"""Templates, which are utterances with blanks and choices: their syntax, and how they are filled."""
