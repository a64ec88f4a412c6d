import sys

from ier_bringup.cli import main

sys.exit(main())
