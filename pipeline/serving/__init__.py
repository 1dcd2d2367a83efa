"""A fitted model with a term's rules: from students' records to their lists."""
