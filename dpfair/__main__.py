"""Runs the command line as ``python -m dpfair``."""

from dpfair.cli.main import main

if __name__ == "__main__":
    main()
