"""The expensive pure steps, each cached by its content: walks, skip-gram and TransE."""
