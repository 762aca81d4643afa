"""One module a format. Each has `recognises(file)` and `read(file, options)`."""
