import sys

from treequest.cli import main

sys.exit(main())
