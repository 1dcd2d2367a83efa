"""Each stage against the fastest stock part, on one thread each."""
