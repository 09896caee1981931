import sys

from thorin.cli.main import console

sys.exit(console())
