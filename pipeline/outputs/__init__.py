"""The output tables: a file declares and builds each, and `registry` lists them."""
