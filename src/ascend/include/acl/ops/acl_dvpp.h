// Samples include this and use nothing of it. Image processing is not implemented.
