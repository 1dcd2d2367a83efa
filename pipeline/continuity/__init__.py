"""History does not un-happen: tonight's source against the last one that was accepted."""
