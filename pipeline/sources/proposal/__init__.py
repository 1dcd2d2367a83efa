"""What `nextterm init` proposes for a source. Only this folder guesses: a run never does."""
