"""Not part of the design: pickles of release 0.1.0 name these modules, so each points to its new home."""
