"""Which setting to serve: it is chosen on one span of the log, and tested on the next."""
