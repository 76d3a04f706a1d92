"""The command line. Each command parses its flags, calls the service layer, and prints."""
