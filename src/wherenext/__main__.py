"""`python -m wherenext`, which is how `torchrun` starts the command."""

from wherenext.cli.app import main

main()
