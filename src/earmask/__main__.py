"""`python -m earmask`, which torchrun launches."""

import sys

from earmask.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
