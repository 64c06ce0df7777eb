"""One file for each kind of source. Each gives a `Table`, and `formats` says which is called."""
