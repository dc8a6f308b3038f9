#!/bin/sh
# Makes a slow function faster: examples/improve/run.sh MODEL [FLAG...]
# The model is on OPENAI_BASE_URL, with OPENAI_API_KEY. The patch goes to out/improve/best.patch, beside this file.
cd "$(dirname "$0")" &&
  exec treequest improve fib.py --check "python3 check.py" --run "python3 bench.py" --minimize seconds \
    --goal "Make fib faster." --model "$@"
