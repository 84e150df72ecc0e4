#!/usr/bin/env python
"""The same as the `reviewdash` command."""

from reviewdash.cli import main

if __name__ == "__main__":
    main()
