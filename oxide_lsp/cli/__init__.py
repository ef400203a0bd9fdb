"""The command line: it parses arguments and prints, and decides nothing."""
