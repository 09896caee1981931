import sys

from thorin.cli.main import main

sys.exit(main())
