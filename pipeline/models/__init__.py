"""The recommenders, behind one interface. `registry` lists them."""
