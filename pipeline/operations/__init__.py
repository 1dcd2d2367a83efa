"""What an operator does between runs: status, rollback, erasure, questions and trials of settings."""
