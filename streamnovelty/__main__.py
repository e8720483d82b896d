"""`python -m streamnovelty` is the `streamnovelty` command."""

from streamnovelty.connectors.cli.main import main

main(prog_name="streamnovelty")
