"""What a run says about itself before its tables go out: it gathers what `monitoring/` measures."""
