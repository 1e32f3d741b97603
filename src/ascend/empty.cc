// The source of the libraries that need only exist.
