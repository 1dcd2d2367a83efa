"""Each student's audit and quickest way to finish, and what lists and seats read from them."""
