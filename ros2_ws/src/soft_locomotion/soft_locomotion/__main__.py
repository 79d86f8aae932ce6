"""`python -m soft_locomotion` is the `soft-locomotion` command."""

import sys

from soft_locomotion.cli.main import main

sys.exit(main())
