"""The engine's parts of `soft-locomotion bench`; further arguments go to that command."""

import sys

from soft_locomotion.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["bench", "--parts", "engine", "accuracy", "scaling", *sys.argv[1:]]))
